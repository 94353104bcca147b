-- a page fault
SELECT
    f.run, f.time_ns, f.thread, f.addr, f.major, f.path, f.file_offset, s.path AS file, r.line,
    f.duration_ns, f.pid, named.tensor
FROM stored.faults f
LEFT JOIN stored.frames r ON r.run = f.run AND r.location = f.location AND r.depth = 0
LEFT JOIN stored.files s ON s.run = r.run AND s.id = r.file
LEFT JOIN (
    -- Tensors may share their data, and then the first name stands for all.
    SELECT f.run, f.path, f.file_offset, min(t.name) AS tensor
    FROM stored.faults f
    JOIN stored.tensors t ON t.run = f.run AND t.path = f.path
        AND f.file_offset >= t.file_offset AND f.file_offset < t.file_offset + t.bytes
    GROUP BY ALL
) named ON named.run = f.run AND named.path = f.path AND named.file_offset = f.file_offset
