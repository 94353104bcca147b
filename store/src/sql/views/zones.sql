-- a timed span: phase, operator, Tracy zone, device kernel
SELECT
    NULL::BIGINT AS run,
    NULL::VARCHAR AS kind,
    NULL::VARCHAR AS name,
    NULL::VARCHAR AS track,
    NULL::BIGINT AS start_ns,
    NULL::BIGINT AS duration_ns,
    NULL::VARCHAR AS parent,
    NULL::VARCHAR AS file,
    NULL::BIGINT AS line,
    NULL::VARCHAR AS args
-- No collector gives these rows.
WHERE false
