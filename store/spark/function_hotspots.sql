-- The costliest functions, summed over all runs as in hotspots.sql.
SELECT
    function, min(module) AS module,
    CAST(sum(loads) AS BIGINT) AS loads, CAST(sum(stores) AS BIGINT) AS stores,
    substr(max(lpad(CAST(coalesce(cost_ns, 0) AS STRING), 20, '0') || pattern), 21) AS pattern,
    CASE WHEN min(stride) = max(stride) THEN min(stride) END AS stride,
    max(footprint_bytes) AS footprint_bytes,
    CAST(sum(l1_misses) AS BIGINT) AS l1_misses, CAST(sum(l2_misses) AS BIGINT) AS l2_misses,
    CAST(sum(llc_misses) AS BIGINT) AS llc_misses, CAST(sum(tlb_misses) AS BIGINT) AS tlb_misses,
    CAST(sum(time_ns) AS BIGINT) AS time_ns, CAST(sum(cost_ns) AS BIGINT) AS cost_ns,
    CAST(sum(samples) AS BIGINT) AS samples,
    CASE WHEN min(basis) = max(basis) THEN min(basis) ELSE 'sampled' END AS basis,
    count(DISTINCT run) AS runs
FROM functions
GROUP BY function, regexp_extract(module, '[^/]*$', 0)
ORDER BY
    cost_ns DESC NULLS LAST, llc_misses DESC NULLS LAST, time_ns DESC NULLS LAST,
    loads DESC NULLS LAST, function NULLS LAST, module NULLS LAST
