-- the memory accesses inside all zones of one name
SELECT
    run, name, loads, stores, pattern, stride, footprint_bytes,
    l1_misses, l2_misses, llc_misses, tlb_misses, time_ns, cost_ns, samples, basis
FROM stored.zone_measures
