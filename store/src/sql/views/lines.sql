-- a source line (innermost inlined frame)
SELECT
    m.run, f.path AS file, m.line, m.function,
    if(m.unknown_counts, NULL, m.loads) AS loads, if(m.unknown_counts, NULL, m.stores) AS stores,
    {measures}, m.basis,
    o.path AS module,
    m.cost_low_ns, m.cost_high_ns, m.time_samples, m.fault_ns, m.finding_kind,
    m.locked_ns, m.forwarding_ns {added_measures}
FROM stored.lines m
LEFT JOIN stored.files f ON f.run = m.run AND f.id = m.file
LEFT JOIN stored.modules o ON o.run = m.run AND o.id = m.module
