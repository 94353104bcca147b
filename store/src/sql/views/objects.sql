-- an allocation site, global, stack or mapped file
SELECT
    NULL::BIGINT AS run,
    NULL::VARCHAR AS kind,
    NULL::VARCHAR AS name,
    NULL::VARCHAR AS file,
    NULL::BIGINT AS line,
    NULL::BIGINT AS bytes,
    NULL::BIGINT AS loads,
    NULL::BIGINT AS stores,
    NULL::BIGINT AS cost_ns
-- No collector gives these rows.
WHERE false
