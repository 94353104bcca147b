-- a page fault
SELECT
    f.run, f.time_ns, f.thread, f.addr, f.major, f.path, f.file_offset, s.path AS file, r.line,
    f.duration_ns, f.pid
FROM stored.faults f
LEFT JOIN stored.frames r ON r.run = f.run AND r.location = f.location AND r.depth = 0
LEFT JOIN stored.files s ON s.run = r.run AND s.id = r.file
