//! Where in their files the sampled accesses to mapped files lie.

use memlens_rows::{Access, FileMapping, FileOffset, Text};
use memlens_tracer::{Owner, Region, Trace};
use std::collections::BTreeMap;

pub(super) fn of_bursts(trace: &Trace) -> Vec<FileMapping> {
    let file = |region: &Region| match region {
        Region::File { path, base, .. } => Some((Text::from(path.as_str()), *base)),
        _ => None,
    };
    let files: Vec<_> = trace.data.regions.iter().map(file).collect();
    let mut rows = Vec::new();
    for (burst, attribution) in trace.bursts.iter().zip(&trace.attributions) {
        // By region: the lowest and the highest address.
        let mut spans = BTreeMap::new();
        for (&Access { addr: address, .. }, &(owner, _)) in burst.accesses.iter().zip(attribution) {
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
                burst: burst.id,
                addr,
                bytes: high.bytes_since(addr) + 1,
                path,
                file_offset: FileOffset(addr.bytes_since(base)),
            })
        }));
    }
    rows
}
