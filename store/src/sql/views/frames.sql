-- a level of a memory instruction's inline chain
SELECT
    s.run, s.id::BIGINT AS site, i.depth, i.function, f.path AS file, i.line, f.is_project
FROM stored.sites s
JOIN stored.frames i ON i.run = s.run AND i.location = s.location
LEFT JOIN stored.files f ON f.run = i.run AND f.id = i.file
