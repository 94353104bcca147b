-- a memory instruction
SELECT
    s.run, s.id::BIGINT AS site, o.path AS module,
    nullif(s.ip, 0) AS ip, nullif(t.instruction, '') AS instruction,
    f.path AS file, i.line, coalesce(i.function, l.function) AS function,
    if(m.unknown_counts, NULL, s.loads) AS loads, if(m.unknown_counts, NULL, s.stores) AS stores,
    {measures}, coalesce(m.basis, t.basis) AS basis,
    l.function AS symbol,
    m.cost_low_ns, m.cost_high_ns, m.time_samples, m.fault_ns, m.finding_kind,
    m.locked_ns, m.forwarding_ns {added_measures}
FROM stored.sites s
LEFT JOIN stored.forms t ON t.run = s.run AND t.id = s.form
LEFT JOIN stored.site_outcomes x ON x.run = s.run AND x.site = s.id
LEFT JOIN stored.outcomes m ON m.run = s.run AND m.id = x.outcome
LEFT JOIN stored.modules o ON o.run = s.run AND o.id = t.module
LEFT JOIN stored.locations l ON l.run = s.run AND l.id = s.location
-- The innermost frame that has a line, as in `lines`.
LEFT JOIN (
    SELECT DISTINCT ON (run, location) * FROM stored.frames
    WHERE file IS NOT NULL AND line > 0 ORDER BY run, location, depth
) i ON i.run = s.run AND i.location = s.location
LEFT JOIN stored.files f ON f.run = i.run AND f.id = i.file
