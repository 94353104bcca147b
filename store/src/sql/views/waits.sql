-- a time that a thread was off the CPU
SELECT run, time_ns, thread, reason, duration_ns
FROM stored.waits
