-- For each function, the footprint of its sampled accesses as in footprint.sql: the least, the
-- largest and the sum over the runs.
WITH cache_lines AS (
    SELECT a.run, s.function, count(*) AS samples
    FROM accesses a LEFT JOIN sites s ON s.run = a.run AND s.site = a.site
    WHERE a.addr IS NOT NULL
    GROUP BY a.run, s.function, a.pid, a.addr & (-64)
), by_run AS (
    SELECT function, sum(samples) AS samples, count(*) * 64 AS bytes
    FROM cache_lines GROUP BY run, function
)
SELECT
    function, count(*) AS runs, CAST(sum(samples) AS BIGINT) AS samples,
    min(bytes) AS least_bytes, max(bytes) AS largest_bytes, CAST(sum(bytes) AS BIGINT) AS total_bytes
FROM by_run
GROUP BY function
ORDER BY total_bytes DESC, function NULLS LAST
