-- a phase, summed
SELECT run, name, duration_ns, minor_faults, major_faults, read_bytes, syscalls, energy_j,
    cpu_ns, io_wait_ns
FROM stored.phases
