-- a result of the run
SELECT
    NULL::BIGINT AS run,
    NULL::VARCHAR AS name,
    NULL::DOUBLE AS value,
    NULL::VARCHAR AS unit
-- No collector gives these rows.
WHERE false
