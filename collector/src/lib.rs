//! Turns processes into normalized rows.
