-- a function
SELECT
    m.run, m.function, o.path AS module,
    if(m.unknown_counts, NULL, m.loads) AS loads, if(m.unknown_counts, NULL, m.stores) AS stores,
    {measures}, m.basis,
    m.cost_low_ns, m.cost_high_ns, m.time_samples, m.fault_ns, m.finding_kind,
    f.path AS file,
    m.locked_ns, m.forwarding_ns {added_measures}
FROM stored.functions m
LEFT JOIN stored.modules o ON o.run = m.run AND o.id = m.module
LEFT JOIN stored.files f ON f.run = m.run AND f.id = m.file
