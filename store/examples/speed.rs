//! Times the writing and reading of a small and a large made-up run, in a temporary store.

use memlens_rows::*;
use memlens_store::{Catalog, RunWriter, Scope, Store};
use std::time::{Duration, Instant};

const BURST: u32 = 4096;
const FILES: u32 = 100;

fn main() -> Result<(), SinkError> {
    let directory = tempfile::tempdir()?;
    let store = Store::at(directory.path());
    for (sites, bursts) in [(1500, 2), (60_000, 256)] {
        println!("{sites} sites, {} accesses", bursts * BURST);
        let rows = Rows::new(sites, bursts);
        let mut writer = timed("create", || RunWriter::create(&store))?;
        // DuckDB starts while the program runs.
        std::thread::sleep(Duration::from_millis(300));
        let run = timed("write and finish", || {
            rows.batches().into_iter().try_for_each(|batch| writer.accept(batch))?;
            Ok::<_, SinkError>(writer.finish(RunInfo::default())?.id)
        })?;
        println!("  {:<24}{} bytes", "run file", store.run_path(run).metadata()?.len());
        let mut catalog = timed("open the catalog", || Catalog::open(&store))?;
        timed("one line", || catalog.line(run, Scope::Project, FileId(7), 2))?;
        timed("check for changes", || catalog.refresh())?;
        timed("all lines", || catalog.lines(run, Scope::Project))?;
    }
    Ok(())
}

fn timed<T>(what: &str, work: impl FnOnce() -> T) -> T {
    let start = Instant::now();
    let result = work();
    println!("  {what:<24}{:.2} ms", start.elapsed().as_secs_f64() * 1e3);
    result
}

struct Rows {
    bursts: Vec<Burst>,
    locations: Vec<Location>,
    sites: Vec<Site>,
    site_measures: Vec<SiteMeasures>,
    lines: Vec<LineMeasures>,
}

impl Rows {
    fn new(sites: u32, bursts: u32) -> Self {
        let random = |seed: u32| u64::from(seed).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 36;
        let measures = |seed| Measures {
            counts: Some(Counts { loads: random(seed), stores: 0 }),
            pattern: Some(Pattern::Strided),
            l1_misses: Some(random(seed) / 9),
            cost_ns: Some(random(seed) / 3),
            ..Measures::default()
        };
        let access = |seed| Access {
            addr: RuntimeAddress(0x7f00_0000_0000 + random(seed)),
            site: SiteId(random(seed) as u32 % sites),
            size: 8,
            kind: AccessKind::Load,
            operand: 0,
        };
        let burst = |id| Burst {
            id,
            pid: 1,
            thread: 1,
            cpu: None,
            time_ns: Some(id.into()),
            weight: 100.0,
            accesses: (id * BURST..(id + 1) * BURST).map(access).collect(),
        };
        let frame = |id: u32| Frame {
            function: Some(format!("some::module::function_{}", id / 20).into()),
            file: Some(FileId(id % FILES)),
            line: Some(id / FILES + 1),
            column: None,
        };
        let module = ModuleId(0);
        let location = |id| Location {
            id: LocationId(id),
            module,
            function: frame(id).function,
            function_file: None,
            frames: vec![frame(id)],
        };
        let site = |id| Site {
            id: SiteId(id),
            module,
            ip: ModuleAddress(u64::from(id) * 7),
            instruction: format!("mov rax, [rbx+{:#x}]", random(id) % 4096),
            location: LocationId(id / 3),
            loads: random(id),
            stores: 0,
            basis: Basis::Exact,
        };
        let line = |id| {
            let Frame { function, file, line, .. } = frame(id);
            let function = function.map(|name| name.to_string());
            LineMeasures { file, line, function, module, measures: measures(id) }
        };
        let measured = |id| SiteMeasures { site: SiteId(id), measures: measures(id) };
        Self {
            bursts: (0..bursts).map(burst).collect(),
            locations: (0..sites / 3).map(location).collect(),
            sites: (0..sites).map(site).collect(),
            site_measures: (0..sites).map(measured).collect(),
            lines: (0..sites / 3).map(line).collect(),
        }
    }

    fn batches(&self) -> [Batch<'_>; 6] {
        [
            Batch::Bursts(&self.bursts),
            Batch::Locations(&self.locations),
            Batch::Sites(&self.sites),
            Batch::SiteMeasures(&self.site_measures),
            Batch::Lines(&self.lines),
            Batch::ProjectLines(&self.lines),
        ]
    }
}
