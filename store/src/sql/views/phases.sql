-- a phase, summed
SELECT
    NULL::BIGINT AS run,
    NULL::VARCHAR AS name,
    NULL::BIGINT AS duration_ns,
    NULL::BIGINT AS minor_faults,
    NULL::BIGINT AS major_faults,
    NULL::BIGINT AS read_bytes,
    NULL::BIGINT AS syscalls,
    NULL::DOUBLE AS energy_j
-- No collector gives these rows.
WHERE false
