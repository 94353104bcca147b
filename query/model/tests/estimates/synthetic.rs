//! Runs made up from lists of addresses, sampled as the tracer samples them.

use memlens_model::Analysis;
use memlens_rows::*;
use proptest::test_runner::{Config, RngSeed};

pub const BURST: usize = 512;

/// The same cases on every run, so that a failure is never luck.
pub fn seeded(cases: u32) -> Config {
    let rng_seed = RngSeed::Fixed(0x6d65_6d6c);
    Config { cases, rng_seed, failure_persistence: None, max_shrink_iters: 0, ..Config::default() }
}

pub fn mix(x: u64) -> u64 {
    let x = x.wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let x = (x ^ x >> 29).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    x ^ x >> 32
}

/// Small caches, so that short runs overflow them: 128, 1,024 and 16,384 lines.
pub fn small_machine() -> Machine {
    let typical = Machine::default();
    Machine {
        l1: Cache { bytes: 8 << 10, ..typical.l1 },
        l2: Cache { bytes: 64 << 10, ..typical.l2 },
        llc: Cache { bytes: 1 << 20, ..typical.llc },
        tlb_entries: 128,
        ..typical
    }
}

#[derive(Debug, Default)]
pub struct Results {
    pub sites: Vec<Measures>,
    pub lines: Vec<LineMeasures>,
    pub project_lines: Vec<LineMeasures>,
    pub functions: Vec<FunctionMeasures>,
    pub footprint_bytes: Option<u64>,
}

impl Sink for Results {
    fn accept(&mut self, batch: Batch<'_>) -> Result<(), SinkError> {
        match batch {
            Batch::SiteMeasures(rows) => {
                self.sites.extend(rows.iter().map(|row| row.measures.clone()))
            }
            Batch::Lines(rows) => self.lines.extend_from_slice(rows),
            Batch::ProjectLines(rows) => self.project_lines.extend_from_slice(rows),
            Batch::Functions(rows) => self.functions.extend_from_slice(rows),
            Batch::RunFootprint(bytes) => self.footprint_bytes = Some(bytes),
            _ => {}
        }
        Ok(())
    }
}

pub fn analyse(batches: &[Batch<'_>], inputs: &[AnalysisInput<'_>]) -> Results {
    let mut analysis = Analysis::new(small_machine());
    for &batch in batches {
        analysis.accept(batch).unwrap();
    }
    inputs.iter().for_each(|&input| analysis.analyze(input).unwrap());
    let mut results = Results::default();
    analysis.finish(&mut results).unwrap();
    results
}

/// A load of eight bytes, at an offset into the heap.
pub fn load(site: u32, offset: u64) -> Access {
    let addr = 0x7000_0000_0000 + offset;
    Access {
        addr: RuntimeAddress(addr),
        site: SiteId(site),
        size: 8,
        kind: AccessKind::Load,
        operand: 0,
    }
}

pub fn site(id: u32, loads: u64) -> Site {
    Site {
        id: SiteId(id),
        module: ModuleId(0),
        ip: ModuleAddress(id.into()),
        instruction: String::new(),
        location: LocationId(0),
        loads,
        stores: 0,
        basis: Basis::Exact,
    }
}

pub fn sites_of(accesses: &[Access]) -> Vec<Site> {
    let count = accesses.iter().map(|access| access.site.0 + 1).max().unwrap_or(0);
    let loads = |id| accesses.iter().filter(|access| access.site == SiteId(id)).count() as u64;
    (0..count).map(|id| site(id, loads(id))).collect()
}

/// One burst at a random place in each of `count` equal parts.
pub fn bursts_of(accesses: &[Access], count: usize, seed: u64) -> Vec<Burst> {
    let period = accesses.len() / count;
    let burst = |id: usize| {
        let start = id * period + mix(seed ^ id as u64) as usize % (period - BURST);
        Burst {
            id: id as u32,
            pid: 1,
            thread: 1,
            cpu: None,
            time_ns: None,
            weight: period as f64 / BURST as f64,
            accesses: accesses[start..start + BURST].to_vec(),
        }
    };
    (0..count).map(burst).collect()
}

pub fn sampled(accesses: &[Access], code: &[Instruction], bursts: usize, seed: u64) -> Results {
    let (sites, bursts) = (sites_of(accesses), bursts_of(accesses, bursts, seed));
    analyse(&[Batch::Bursts(&bursts), Batch::Sites(&sites)], &[AnalysisInput::Instructions(code)])
}

pub fn touches(accesses: &[Access]) -> Vec<u64> {
    let real = accesses.iter().filter(|access| access.kind != AccessKind::Prefetch);
    let lines =
        |access: &Access| access.addr.0 / 64..=(access.addr.0 + u64::from(access.size) - 1) / 64;
    real.flat_map(|access| lines(access).map(|line| touch(access.site, line))).collect()
}

pub fn exact(accesses: &[Access]) -> Results {
    let touches = touches(accesses);
    let stream =
        AnalysisInput::Stream(StreamPiece { pid: 1, thread: 1, window: None, touches: &touches });
    analyse(&[Batch::Sites(&sites_of(accesses))], &[stream])
}

/// With bursts, and a window of `length` accesses at a random place in each of `count` equal parts.
pub fn windowed(accesses: &[Access], count: usize, length: usize, seed: u64) -> Results {
    let (period, touches) = (accesses.len() / count, touches(accesses));
    let piece = |number: usize| {
        let start = number * period + mix(!seed ^ number as u64) as usize % (period - length);
        let window = Some(StreamWindow { start: start as u64, length: length as u64 });
        let touches = &touches[start..start + length];
        AnalysisInput::Stream(StreamPiece { pid: 1, thread: 1, window, touches })
    };
    let (sites, bursts) = (sites_of(accesses), bursts_of(accesses, 4 * count, seed));
    analyse(&[Batch::Bursts(&bursts), Batch::Sites(&sites)], &Vec::from_iter((0..count).map(piece)))
}

/// `passes` times: `steps` loads, `stride` apart, starting `shift` further on than the last time.
pub fn nest(passes: u64, shift: u64, steps: u64, stride: u64) -> (Vec<Access>, Vec<Instruction>) {
    let (start, at) = (Register(0), Register(1));
    let add = |to: Register, from: Register, constant: u64| Semantics {
        reads: [from].into_iter().collect(),
        writes: [to].into_iter().collect(),
        linear: Some(Linear {
            terms: [Some((Input::Register(from), 1)), None],
            constant: constant as i64,
        }),
        latency: 1,
        ..Semantics::default()
    };
    let operand = MemoryOperand { base: Some(at), loads: true, ..MemoryOperand::default() };
    let branch = |to| Semantics { flow: Flow::Branch(to), ..Semantics::default() };
    let code = [
        (1, Semantics::default()),
        (passes, add(at, start, 0)),
        (passes * steps, Semantics { operands: [Some(operand), None], ..Semantics::default() }),
        (passes * steps, add(at, at, stride)),
        (passes * steps, branch(ModuleAddress(2))),
        (passes, add(start, start, shift)),
        (passes, branch(ModuleAddress(1))),
        (1, Semantics::default()),
    ];
    let instruction = |(ip, (executions, semantics)): (u64, (u64, Semantics))| Instruction {
        module: ModuleId(0),
        ip: ModuleAddress(ip),
        length: 1,
        executions,
        time_ns: None,
        time_samples: 0,
        page_faults: None,
        added: 0.0,
        site: semantics.operands[0].map(|_| SiteId(0)),
        location: None,
        semantics,
    };
    let pass = |pass: u64| (0..steps).map(move |step| load(0, pass * shift + step * stride));
    ((0..passes).flat_map(pass).collect(), (0..).zip(code).map(instruction).collect())
}
