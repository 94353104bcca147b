//! Collections whose entries are numbered in the order of their first appearance.

use rustc_hash::FxBuildHasher;

pub type NumberedSet<K> = indexmap::IndexSet<K, FxBuildHasher>;
pub type NumberedMap<K, V> = indexmap::IndexMap<K, V, FxBuildHasher>;
