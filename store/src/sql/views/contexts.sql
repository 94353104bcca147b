-- a function as called through one chain of functions, with all that it calls
WITH RECURSIVE paths AS (
    SELECT run, id, 0::BIGINT AS depth, coalesce(function, '?') AS path
    FROM stored.contexts WHERE parent IS NULL
    UNION ALL
    SELECT c.run, c.id, p.depth + 1, p.path || ' > ' || coalesce(c.function, '?')
    FROM stored.contexts c JOIN paths p ON p.run = c.run AND p.id = c.parent
),
uncounted AS (SELECT run FROM stored.functions GROUP BY run HAVING bool_and(unknown_counts))
SELECT
    c.run, c.id AS context, c.parent, p.depth, c.function, o.path AS module, c.file, c.line,
    if(u.run IS NULL, m.loads, NULL) AS loads, if(u.run IS NULL, m.stores, NULL) AS stores,
    m.footprint_bytes, m.time_ns, m.cost_ns, m.self_cost_ns, m.samples, p.path
FROM stored.contexts c
JOIN paths p ON p.run = c.run AND p.id = c.id
LEFT JOIN stored.context_measures m ON m.run = c.run AND m.context = c.id
LEFT JOIN uncounted u ON u.run = c.run
LEFT JOIN stored.modules o ON o.run = c.run AND o.id = c.module
