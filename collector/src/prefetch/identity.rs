//! Tells whether a plan's files are still those that it was made for.

use super::outcome::PrefetchError;
use memlens_rows::{PlannedFile, ReadPlan};
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};

const SAMPLES: u64 = 8;
const SAMPLE_BYTES: u64 = 4096;

pub fn identify(path: &str) -> io::Result<PlannedFile> {
    let metadata = std::fs::metadata(path)?;
    if !metadata.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    let (mut file, bytes) = (File::open(path)?, metadata.len());
    #[cfg(target_os = "linux")]
    crate::conditions::page_cache::advise(&file, 0, 0, rustix::fs::Advice::Random);
    let mut sample = Vec::new();
    for number in 0..SAMPLES {
        file.seek(SeekFrom::Start(bytes.saturating_sub(SAMPLE_BYTES) / (SAMPLES - 1) * number))?;
        (&file).take(SAMPLE_BYTES).read_to_end(&mut sample)?;
    }
    Ok(PlannedFile {
        path: path.into(),
        bytes,
        modified_unix_ns: memlens_os::clock::unix_ns(metadata.modified()?),
        sample_crc32: crc32fast::hash(&sample),
    })
}

/// Refuses a plan that is damaged, or whose files have changed.
pub fn verify(plan: &ReadPlan) -> Result<(), PrefetchError> {
    if plan.memlens_read_plan != ReadPlan::VERSION {
        return Err(PrefetchError::Version(plan.memlens_read_plan));
    }
    if plan.repeats_from >= plan.steps.len() {
        return Err(PrefetchError::Repeat { from: plan.repeats_from, steps: plan.steps.len() });
    }
    for (number, step) in plan.steps.iter().enumerate() {
        let length = plan.files.get(step.file).map_or(0, |file| file.bytes);
        if step.bytes == 0 || step.offset.saturating_add(step.bytes) > length {
            return Err(PrefetchError::Step { number, offset: step.offset });
        }
    }
    for planned in &plan.files {
        let change = match identify(&planned.path) {
            Ok(found) if found == *planned => continue,
            Ok(found) if found.bytes != planned.bytes => {
                format!("it had {} bytes, and has {}", planned.bytes, found.bytes)
            }
            Ok(found) if found.sample_crc32 != planned.sample_crc32 => "its contents differ".into(),
            Ok(_) => "it was modified".into(),
            Err(cause) => cause.to_string(),
        };
        return Err(PrefetchError::Changed { path: planned.path.clone(), change });
    }
    Ok(())
}
