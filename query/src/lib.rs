//! Patterns, footprints, costs and hotspots.
