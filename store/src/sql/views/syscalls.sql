-- a system call
SELECT run, time_ns, thread, name, duration_ns, errno
FROM stored.syscalls
