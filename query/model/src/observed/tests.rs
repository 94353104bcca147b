use crate::Analysis;
use memlens_rows::*;

struct Functions(Vec<FunctionMeasures>);

impl Sink for Functions {
    fn accept(&mut self, batch: Batch<'_>) -> Result<(), SinkError> {
        if let Batch::Functions(rows) = batch {
            self.0.extend_from_slice(rows);
        }
        Ok(())
    }
}

fn sample(level: Level, latency_cycles: Option<u32>, addr: u64) -> HardwareSample {
    let (level, addr) = (Some(level), Some(addr));
    let access = SampledAccess {
        level,
        latency_cycles,
        addr: addr.map(RuntimeAddress),
        ..SampledAccess::of(AccessKind::Load)
    };
    let site = SiteId(0);
    HardwareSample { site, pid: None, thread: None, cpu: None, time_ns: None, weight: 100, access }
}

/// The measures of one site with these samples, on a 2 GHz processor.
fn measure(samples: &[HardwareSample], time_ns: Option<u64>) -> Measures {
    let (module, location) = (ModuleId(0), LocationId(0));
    let site = Site {
        id: SiteId(0),
        module,
        ip: ModuleAddress(1),
        instruction: String::new(),
        location,
        loads: samples.iter().map(|sample| sample.weight).sum(),
        stores: 0,
        basis: Basis::Hardware,
    };
    let mut analysis = Analysis::new(Machine::default());
    for batch in [
        Batch::HardwareSamples(samples),
        Batch::Sites(&[site]),
        Batch::Locations(&[Location {
            id: location,
            module,
            function: None,
            function_file: None,
            frames: Vec::new(),
        }]),
        Batch::Metrics(&[Metric { name: CLOCK_METRIC.into(), value: 2.0, unit: None }]),
    ] {
        analysis.accept(batch).unwrap();
    }
    analysis
        .analyze(AnalysisInput::Reported(&[ReportedMeasures {
            time_ns,
            ..ReportedMeasures::default()
        }]))
        .unwrap();
    let mut functions = Functions(Vec::new());
    analysis.finish(&mut functions).unwrap();
    functions.0.remove(0).measures
}

#[test]
fn levels_and_latencies_give_misses_and_cost() {
    let samples = [(Level::L1, 30), (Level::L2, 15), (Level::L3, 45), (Level::Dram, 305)];
    let samples = samples.map(|(level, cycles)| sample(level, Some(cycles), 0));
    let measures = measure(&samples, None);
    assert_eq!((measures.basis, measures.samples), (Basis::Hardware, 4));
    let misses = [measures.l1_misses, measures.l2_misses, measures.llc_misses, measures.tlb_misses];
    assert_eq!(misses, [Some(300), Some(200), Some(100), None]);
    assert_eq!(measures.cost_ns, Some((10 + 40 + 300) * 100 / 2));
    assert_eq!(measure(&samples, Some(9_000)).cost_ns, Some(9_000));
}

#[test]
fn a_bare_miss_leaves_outer_levels_and_cost_unknown() {
    let measures = measure(&[sample(Level::L1, None, 0), sample(Level::L1Miss, None, 64)], None);
    assert_eq!((measures.l1_misses, measures.l2_misses), (Some(100), None));
    assert_eq!((measures.cost_ns, measures.footprint_bytes), (None, None));
}

#[test]
fn repeats_give_the_footprint_of_random_accesses() {
    let mut state = 1u64;
    for (lines, count) in [(10, 500), (20_000, 4_000), (1_000_000, 400_000)] {
        let mut next = || {
            state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            sample(Level::L1, None, (state >> 33) % lines * 64)
        };
        let samples: Vec<_> = (0..count).map(|_| next()).collect();
        let ratio = measure(&samples, None).footprint_bytes.unwrap() as f64 / (lines * 64) as f64;
        assert!((0.85..1.15).contains(&ratio), "{lines} lines: {ratio}");
    }
}
