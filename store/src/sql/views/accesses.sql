-- a sampled access
SELECT
    a.run, a.burst::BIGINT AS burst, a.seq::BIGINT AS seq, b.pid, b.thread, b.cpu, b.time_ns,
    a.site::BIGINT AS site, s.ip, a.addr, nullif(a.size, 0)::BIGINT AS size, a.kind = 1 AS is_store,
    NULL::BIGINT AS latency_cycles, NULL::VARCHAR AS level, b.weight,
    NULL::BOOLEAN AS tlb_miss, NULL::BOOLEAN AS is_locked
FROM stored.accesses a
JOIN stored.bursts b ON b.run = a.run AND b.id = a.burst
LEFT JOIN stored.sites s ON s.run = a.run AND s.id = a.site
-- Kind 0 is a load, 1 a store and 2 a software prefetch.
WHERE a.kind <= 1
UNION ALL
-- A hardware sample belongs to no burst.
SELECT
    h.run, NULL, NULL, h.pid, h.thread, h.cpu, h.time_ns, h.site, nullif(s.ip, 0), h.addr, h.size,
    h.kind = 1, h.latency_cycles,
    [
        'L1', 'LFB', 'L2', 'L3', 'L4', 'DRAM', 'remote cache', 'remote DRAM', 'far memory',
        'uncached', 'L1 miss', 'L2 miss', 'L3 miss'
    ][h.level + 1],
    h.weight, h.tlb_miss, h.is_locked
FROM stored.hardware_samples h
LEFT JOIN stored.sites s ON s.run = h.run AND s.id = h.site
WHERE h.kind <= 1
