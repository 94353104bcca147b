//! Real files of other tools. They lie outside the repository, and not every checkout has them.

use crate::skip_unavoidable;
use std::path::Path;

/// A path below `../shared/samples`. If it is absent, the test is reported as skipped.
pub fn sample(path: &str) -> Option<String> {
    let samples = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../shared/samples");
    let found = samples.join(path).canonicalize().ok();
    if found.is_none() {
        skip_unavoidable(&format!("../shared/samples/{path} is absent"));
    }
    Some(found?.display().to_string())
}
