//! An out-of-process x86-64 translator that counts and samples memory accesses.
