-- a sampled access
SELECT
    a.run, a.burst::BIGINT AS burst, a.seq::BIGINT AS seq, b.pid, b.thread, b.cpu, b.time_ns,
    a.site::BIGINT AS site, s.ip, a.addr, nullif(a.size, 0)::BIGINT AS size, a.kind = 1 AS is_store,
    NULL::BIGINT AS latency_cycles, NULL::VARCHAR AS level, b.weight,
    NULL::BOOLEAN AS tlb_miss, NULL::BOOLEAN AS is_locked, mapped.path, mapped.file_offset,
    mapped.tensor
FROM stored.accesses a
JOIN stored.bursts b ON b.run = a.run AND b.id = a.burst
LEFT JOIN stored.sites s ON s.run = a.run AND s.id = a.site
LEFT JOIN (
    SELECT
        a.run, a.burst, a.seq, any_value(m.path) AS path,
        any_value(a.addr - m.addr + m.file_offset) AS file_offset, min(m.tensor) AS tensor
    FROM stored.accesses a
    JOIN (
        -- Each mapping as a whole, and again for each tensor in it.
        SELECT *, NULL AS tensor, addr AS low, addr + bytes AS high FROM stored.file_mappings
        UNION ALL
        SELECT
            m.*, t.name, m.addr + greatest(t.file_offset - m.file_offset, 0),
            m.addr + least(t.file_offset + t.bytes - m.file_offset, m.bytes)
        FROM stored.file_mappings m
        JOIN stored.tensors t ON t.run = m.run AND t.path = m.path
            AND t.file_offset < m.file_offset + m.bytes AND m.file_offset < t.file_offset + t.bytes
    ) m ON m.run = a.run AND m.burst = a.burst AND a.addr >= m.low AND a.addr < m.high
    GROUP BY ALL
) mapped ON mapped.run = a.run AND mapped.burst = a.burst AND mapped.seq = a.seq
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
    h.weight, h.tlb_miss, h.is_locked, NULL, NULL, NULL
FROM stored.hardware_samples h
LEFT JOIN stored.sites s ON s.run = h.run AND s.id = h.site
WHERE h.kind <= 1
