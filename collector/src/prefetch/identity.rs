//! Tells whether a plan's files are still those that it was made for.

use super::PrefetchError;
use memlens_rows::{PlannedFile, ReadPlan};
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::time::UNIX_EPOCH;

const SAMPLES: u64 = 8;
const SAMPLE_BYTES: u64 = 4096;

pub fn identify(path: &str) -> io::Result<PlannedFile> {
    let metadata = std::fs::metadata(path)?;
    if !metadata.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    let (mut file, bytes) = (File::open(path)?, metadata.len());
    #[cfg(target_os = "linux")]
    super::linux::advise(&file, 0, 0, libc::POSIX_FADV_RANDOM);
    let mut sample = Vec::new();
    for number in 0..SAMPLES {
        file.seek(SeekFrom::Start(bytes.saturating_sub(SAMPLE_BYTES) / (SAMPLES - 1) * number))?;
        (&file).take(SAMPLE_BYTES).read_to_end(&mut sample)?;
    }
    let modified = metadata.modified()?.duration_since(UNIX_EPOCH).unwrap_or_default();
    Ok(PlannedFile {
        path: path.into(),
        bytes,
        modified_unix_ns: modified.as_nanos() as i64,
        sample_crc32: crc32fast::hash(&sample),
    })
}

/// Refuses a plan that is damaged, or whose files have changed.
pub fn verify(plan: &ReadPlan) -> Result<(), PrefetchError> {
    let refuse = |problem: String| Err(PrefetchError(problem));
    if plan.memlens_read_plan != ReadPlan::VERSION {
        return refuse(format!(
            "it has version {}, and this memlens reads version {}",
            plan.memlens_read_plan,
            ReadPlan::VERSION
        ));
    }
    if plan.repeats_from >= plan.steps.len() {
        return refuse(format!(
            "it repeats from step {}, but has {} steps",
            plan.repeats_from,
            plan.steps.len()
        ));
    }
    for (number, step) in plan.steps.iter().enumerate() {
        let length = plan.files.get(step.file).map_or(0, |file| file.bytes);
        if step.bytes == 0 || step.offset.saturating_add(step.bytes) > length {
            return refuse(format!(
                "step {number}, at offset {}, is empty or lies outside its file",
                step.offset
            ));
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
        return refuse(format!(
            "{} has changed since the plan was made: {change}. Record the program and plan again",
            planned.path
        ));
    }
    Ok(())
}
