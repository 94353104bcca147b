-- a read, write, readahead or block request
SELECT run, kind, time_ns, path, file_offset, bytes, duration_ns, thread, is_write
FROM stored.io
