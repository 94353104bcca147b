//! Measures how fast storage delivers, in bytes a second.

use super::prefetcher::request;
use crate::conditions::page_cache::{advise, resident_bytes};
use memlens_rows::{ReadPlan, ReadStep};
use rustix::fs::Advice;
use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::Path;
use std::time::{Duration, Instant};

const SAMPLE_BYTES: u64 = 128 << 20;
const BLOCK_BYTES: usize = 4 << 20;
/// The median counts.
const ROUNDS: usize = 3;
/// A round on slow storage ends early.
const LONGEST_ROUND: Duration = Duration::from_millis(700);
const IN_FLIGHT_BYTES: u64 = 16 << 20;

fn median(mut round: impl FnMut() -> io::Result<u64>) -> io::Result<f64> {
    let mut rates = [0.0; ROUNDS];
    for rate in &mut rates {
        let start = Instant::now();
        *rate = round()?.max(1) as f64 / start.elapsed().as_secs_f64();
    }
    rates.sort_by(f64::total_cmp);
    Ok(rates[ROUNDS / 2])
}

/// With large reads that go round the page cache, as Flash-SLiM's runtime makes them.
pub fn direct_bandwidth(path: &Path) -> io::Result<f64> {
    let file = File::options().read(true).custom_flags(libc::O_DIRECT).open(path)?;
    // A mapping is aligned, as direct reads require.
    let mut buffer = memmap2::MmapMut::map_anon(BLOCK_BYTES)?;
    median(|| {
        let (start, mut done) = (Instant::now(), 0);
        while done < SAMPLE_BYTES && start.elapsed() < LONGEST_ROUND {
            let count = file.read_at(&mut buffer, done)?;
            done += count as u64;
            if count < BLOCK_BYTES {
                break;
            }
        }
        Ok(done)
    })
}

/// The same on a temporary file, for a model that is not at hand.
pub fn scratch_bandwidth(directory: &Path) -> io::Result<f64> {
    let mut scratch = tempfile::NamedTempFile::with_prefix_in(".memlens-", directory)?;
    // Data that no layer can compress.
    let words = std::iter::successors(Some(1u64), |state| {
        Some(state.wrapping_mul(6364136223846793005).wrapping_add(1))
    });
    let block: Vec<u8> = words.flat_map(u64::to_le_bytes).take(BLOCK_BYTES).collect();
    (0..SAMPLE_BYTES as usize / 2 / BLOCK_BYTES).try_for_each(|_| scratch.write_all(&block))?;
    scratch.as_file().sync_all()?;
    direct_bandwidth(scratch.path())
}

/// As the prefetcher reads: the plan's first steps into the page cache, and out of it again.
pub fn cached_bandwidth(plan: &ReadPlan) -> io::Result<f64> {
    let files =
        plan.files.iter().map(|file| File::open(&file.path)).collect::<io::Result<Vec<_>>>()?;
    files.iter().for_each(|file| advise(file, 0, 0, Advice::Random));
    // Only whole folios are dropped, and those can be larger than a step.
    let drop_all = || files.iter().for_each(|file| advise(file, 0, 0, Advice::DontNeed));
    drop_all();
    for (file, planned) in files.iter().zip(&plan.files) {
        if resident_bytes(file)? > Some(planned.bytes / 4) {
            return direct_bandwidth(Path::new(&planned.path));
        }
    }
    let map = |file| memmap2::MmapOptions::new().map_raw_read_only(file);
    let maps = files.iter().map(map).collect::<io::Result<Vec<_>>>()?;
    let streams = plan.steps.iter().any(|step| step.mapped && !step.resident);
    let wait = |step: &ReadStep| {
        files[step.file].read_at(&mut [0], step.offset + step.bytes - 1)?;
        // Taking pages from a mapping costs about as much as reading them.
        for advice in [libc::MADV_POPULATE_READ, libc::MADV_PAGEOUT].into_iter().filter(|_| streams)
        {
            let start = maps[step.file].as_mut_ptr().wrapping_add(step.offset as usize);
            if step.offset + step.bytes <= maps[step.file].len() as u64 {
                // SAFETY: the range lies in the mapping, and neither advice changes its contents.
                unsafe { libc::madvise(start.cast(), step.bytes as usize, advice) };
            }
        }
        io::Result::Ok(step.bytes)
    };
    median(|| {
        let (start, mut asked, mut arrived, mut oldest) = (Instant::now(), 0, 0, plan.steps.iter());
        for step in &plan.steps {
            request(&files[step.file], step.offset, step.bytes);
            asked += step.bytes;
            let is_last = asked >= SAMPLE_BYTES
                || start.elapsed() > LONGEST_ROUND
                || std::ptr::eq(step, &plan.steps[plan.steps.len() - 1]);
            while asked - arrived > if is_last { 0 } else { IN_FLIGHT_BYTES } {
                arrived += oldest.next().map_or(Ok(asked - arrived), wait)?;
            }
            if is_last {
                break;
            }
        }
        drop_all();
        Ok(arrived)
    })
}
