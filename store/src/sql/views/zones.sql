-- a timed span: phase, operator, Tracy zone, device kernel
SELECT run, kind, name, track, start_ns, duration_ns, parent, file, line, args, self_ns,
    coalesce(calls, 1) AS calls
FROM stored.zones
