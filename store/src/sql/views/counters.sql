-- a reading: temperature, frequency, load, power, plot
SELECT
    NULL::BIGINT AS run,
    NULL::VARCHAR AS name,
    NULL::BIGINT AS time_ns,
    NULL::DOUBLE AS value,
    NULL::VARCHAR AS unit
-- No collector gives these rows.
WHERE false
