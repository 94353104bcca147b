-- For each run, the distinct 64-byte lines that its sampled accesses begin in, times 64. That is
-- counted exactly, and is a lower bound of what the whole run touched.
SELECT
    run, CAST(sum(samples) AS BIGINT) AS samples, count(*) * 64 AS sampled_footprint_bytes,
    count(CASE WHEN samples > 1 THEN 1 END) * 64 AS reused_bytes
FROM (
    -- Each process has its own addresses.
    SELECT run, count(*) AS samples FROM accesses WHERE addr IS NOT NULL
    GROUP BY run, pid, addr & (-64)
) AS cache_lines
GROUP BY run
ORDER BY sampled_footprint_bytes DESC, run
