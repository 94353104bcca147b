-- a sampled access
SELECT
    a.run, a.burst::BIGINT AS burst, a.seq::BIGINT AS seq, b.pid, b.thread, b.cpu, b.time_ns,
    a.site::BIGINT AS site, s.ip, a.addr, a.size::BIGINT AS size, a.kind = 1 AS is_store,
    NULL::BIGINT AS latency_cycles, NULL::VARCHAR AS level, b.weight
FROM stored.accesses a
JOIN stored.bursts b ON b.run = a.run AND b.id = a.burst
LEFT JOIN stored.sites s ON s.run = a.run AND s.id = a.site
-- Kind 0 is a load, 1 a store and 2 a software prefetch.
WHERE a.kind <= 1
