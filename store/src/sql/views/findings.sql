-- a cause of memory cost on a project line, with its evidence and remedy
SELECT
    m.run, f.path AS file, m.line, m.function, m.finding_kind AS kind, t.title, t.advice,
    m.cost_ns + m.library AS cost_ns, m.cost_low_ns + m.library AS cost_low_ns,
    m.cost_high_ns + m.library AS cost_high_ns, m.samples, o.path AS module,
    m.library_cost_ns, m.total_cost_ns
FROM (SELECT *, coalesce(library_cost_ns, 0) AS library FROM stored.project_lines) m
JOIN stored.finding_texts t ON t.run = m.run AND t.finding = m.finding
LEFT JOIN stored.files f ON f.run = m.run AND f.id = m.file
LEFT JOIN stored.modules o ON o.run = m.run AND o.id = m.module
