-- a thread
SELECT run, pid, thread, process, name, loads, stores, time_ns
FROM stored.threads
