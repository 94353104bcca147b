//! Where in their files the sampled accesses to mapped files lie.

use super::kept::Sampled;
use memlens_rows::{FileMapping, Text};
use memlens_tracer::{Data, Owner, Region};
use std::collections::BTreeMap;

pub(super) fn of_bursts(bursts: &[Sampled], data: &Data) -> Vec<FileMapping> {
    let file = |region: &Region| match region {
        Region::File { path, base, .. } => Some((Text::from(path.as_str()), *base)),
        _ => None,
    };
    let files: Vec<_> = data.regions.iter().map(file).collect();
    let mut rows = Vec::new();
    for (burst, sampled) in (0..).zip(bursts) {
        // By region: the lowest and the highest address.
        let mut spans = BTreeMap::new();
        for (&(_, address), &(owner, _)) in sampled.accesses.iter().zip(&sampled.attribution) {
            if let Owner::Region(region) = owner
                && files[region as usize].is_some()
            {
                let (low, high) = spans.entry(region).or_insert((address, address));
                (*low, *high) = (address.min(*low), address.max(*high));
            }
        }
        rows.extend(spans.into_iter().filter_map(|(region, (addr, high))| {
            let (path, base) = files[region as usize].clone()?;
            Some(FileMapping {
                burst,
                addr,
                bytes: high - addr + 1,
                path,
                file_offset: addr.wrapping_sub(base),
            })
        }));
    }
    rows
}
