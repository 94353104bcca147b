//! The bytes that a process tree has had read from storage, from the kernel's own accounts. It
//! stands in for eBPF's block requests, without their exact times.

use memlens_os::procfs::{self, Status};
use rustc_hash::FxHashMap;
use std::fs::File;
use std::os::unix::fs::FileExt;

#[derive(Default)]
pub struct StorageReads {
    /// Kept open, because the file of a process that has ended is root's.
    accounts: FxHashMap<u32, File>,
    /// Times, and the totals then.
    pub readings: Vec<(u64, u64)>,
}

impl StorageReads {
    pub fn follow(&mut self, pid: u32) {
        self.accounts.extend(File::open(procfs::path(pid, "io")).map(|file| (pid, file)));
    }

    pub fn read(&mut self, time: u64) {
        let mut total = None;
        // The account of a process that has been waited for passes to its parent.
        self.accounts.retain(|_, file| {
            let mut buffer = [0; 512];
            let length = file.read_at(&mut buffer, 0).unwrap_or(0);
            let account = Status(String::from_utf8_lossy(&buffer[..length]).into());
            let bytes = account.number::<u64>("read_bytes");
            bytes.inspect(|bytes| *total.get_or_insert(0) += bytes).is_some()
        });
        let Some(total) = total else { return };
        match self.readings[..] {
            // Of a stretch without reads, only the ends are kept.
            [.., (_, earlier), ref mut last] if earlier == last.1 && total <= earlier => {
                last.0 = time
            }
            [.., (_, last)] => self.readings.push((time, total.max(last))),
            [] => self.readings.push((time, total)),
        }
    }
}

/// Gives each increase a time. `suspects` are sorted lists of the times of faults, the likeliest
/// first. An increase is shared among those since the last reading, or else put halfway.
pub fn place_in_time(readings: &[(i64, u64)], suspects: &[Vec<i64>]) -> Vec<(i64, u64)> {
    let mut placed = Vec::new();
    for (&(from, before), &(to, after)) in readings.iter().zip(readings.iter().skip(1)) {
        let mut inside = suspects.iter().map(|times| {
            let later = &times[times.partition_point(|&time| time <= from)..];
            &later[..later.partition_point(|&time| time <= to)]
        });
        let halfway = [from.midpoint(to)];
        let times = inside.find(|times| !times.is_empty()).unwrap_or(&halfway);
        let (bytes, count) = (after - before, times.len() as u64);
        let share = |(&time, index): (&i64, u64)| (time, (bytes + index) / count);
        placed.extend(times.iter().zip(0..).map(share).filter(|&(_, bytes)| bytes > 0));
    }
    placed
}

#[cfg(test)]
mod tests {
    #[test]
    fn reads_go_to_the_faults_that_waited() {
        let readings = [(0, 50), (10, 60), (20, 60), (30, 67)];
        let placed = super::place_in_time(&readings, &[vec![1, 2, 3, 15], vec![9]]);
        assert_eq!(placed, [(1, 3), (2, 3), (3, 4), (25, 7)]);
    }
}
