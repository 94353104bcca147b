-- a page fault
SELECT
    NULL::BIGINT AS run,
    NULL::BIGINT AS time_ns,
    NULL::BIGINT AS thread,
    NULL::BIGINT AS addr,
    NULL::BOOLEAN AS major,
    NULL::VARCHAR AS path,
    NULL::BIGINT AS file_offset,
    NULL::VARCHAR AS file,
    NULL::BIGINT AS line,
    NULL::BIGINT AS duration_ns
-- No collector gives these rows.
WHERE false
