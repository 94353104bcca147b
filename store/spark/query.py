"""Runs memlens's fleet queries on Apache Spark, over folders from `memlens export --format parquet`.

Each query prints one line: a JSON array with an object for each row.

    memlens spark --output query.py
    spark-submit query.py fleet --query hotspots --limit 20
"""

import argparse
import json
import re
import sys
from functools import reduce
from pathlib import Path

from pyspark.errors import AnalysisException
from pyspark.sql import DataFrame, SparkSession

# `memlens spark` fills this in.
QUERIES: dict[str, str] = {}


def read(spark: SparkSession, folder: str, view: str) -> DataFrame:
    # Spark takes a path for a pattern. Exports of different versions may differ in their columns.
    path = re.sub(r"([*?\[\]{}\\])", r"\\\1", f"{folder}/{view}")
    rows = spark.read.option("mergeSchema", "true").parquet(path)
    return rows.withColumn("run", rows["run"].cast("bigint"))


def create_view(spark: SparkSession, folders: list[str], view: str) -> None:
    """As in memlens, a run counts once, and only when its row of `runs` is there."""
    parts: list[DataFrame] = []
    seen: set[int] = set()
    for folder in folders:
        listed = read(spark, folder, "runs").select("run").collect()
        runs = {row["run"] for row in listed} - seen
        seen |= runs
        rows = read(spark, folder, view)
        parts.append(rows.where(rows["run"].isin(sorted(runs))))
    whole = reduce(lambda a, b: a.unionByName(b, allowMissingColumns=True), parts)
    whole.createOrReplaceTempView(view)


def views_of(query: str) -> set[str]:
    """The names after FROM and JOIN that the query does not define itself."""
    code = re.sub(r"--.*", "", query).lower()
    used = set(re.findall(r"\b(?:from|join)\s+(\w+)", code))
    return used - set(re.findall(r"(\w+)\s+as\s*\(", code))


def query_text(name: str) -> str:
    if name in QUERIES:
        return QUERIES[name]
    if Path(name).is_file():
        return Path(name).read_text(encoding="utf-8")
    known = ", ".join(QUERIES)
    raise argparse.ArgumentTypeError(f"`{name}` is no file, and none of {known}")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folders", nargs="+", help="paths or URLs of exports")
    parser.add_argument(
        "--query",
        action="append",
        type=query_text,
        help="a query of memlens, or an SQL file; repeatable (default: hotspots)",
    )
    parser.add_argument("--limit", type=int, default=0, help="the most rows; 0 for all")
    arguments = parser.parse_args()

    spark = SparkSession.builder.appName("memlens").getOrCreate()
    try:
        for query in arguments.query or [query_text("hotspots")]:
            for view in views_of(query):
                create_view(spark, arguments.folders, view)
            result = spark.sql(query)
            rows = result.take(arguments.limit) if arguments.limit else result.collect()
            print(json.dumps([row.asDict() for row in rows], default=str), flush=True)
    except AnalysisException as error:
        sys.exit(f"query.py: {error}")
    finally:
        spark.stop()


if __name__ == "__main__":
    main()
