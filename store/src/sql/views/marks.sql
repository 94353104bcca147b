-- an instant: message, frame, event
SELECT
    NULL::BIGINT AS run,
    NULL::VARCHAR AS kind,
    NULL::VARCHAR AS name,
    NULL::VARCHAR AS track,
    NULL::BIGINT AS time_ns
-- No collector gives these rows.
WHERE false
