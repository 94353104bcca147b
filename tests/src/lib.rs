//! End-to-end tests and benchmarks of the memlens binary.
