-- a read, write, readahead or block request
SELECT
    NULL::BIGINT AS run,
    NULL::VARCHAR AS kind,
    NULL::BIGINT AS time_ns,
    NULL::VARCHAR AS path,
    NULL::BIGINT AS file_offset,
    NULL::BIGINT AS bytes,
    NULL::BIGINT AS duration_ns
-- No collector gives these rows.
WHERE false
