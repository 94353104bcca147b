-- a call of an operator on one device, or several calls summed
SELECT
    run, name, try_cast(args ->> 'id' AS BIGINT) AS id, try_cast(args ->> 'device' AS BIGINT) AS device,
    start_ns, duration_ns AS host_ns,
    try_cast(args ->> 'device_kernel_ns' AS BIGINT) AS device_kernel_ns,
    try_cast(args ->> 'device_fw_ns' AS BIGINT) AS device_fw_ns,
    self_ns, coalesce(calls, 1) AS calls, parent, args
FROM stored.zones
WHERE kind = 'op'
