//! The estimates from bursts against the values of the whole run, and rows that make no sense.

mod synthetic;
mod windows;

use memlens_rows::*;
use proptest::prelude::*;
use std::collections::HashSet;
use synthetic::*;

const RUN: u64 = 400_000;

fn footprint(accesses: &[Access]) -> u64 {
    accesses.iter().map(|access| access.addr.0 / 64).collect::<HashSet<_>>().len() as u64 * 64
}

#[track_caller]
fn assert_near(found: Option<u64>, expected: u64, tolerance: f64) {
    let error = found.unwrap().abs_diff(expected) as f64;
    assert!(error <= expected as f64 * tolerance + 128.0, "{found:?} is not near {expected}");
}

/// At each level, within a share of the accesses.
#[track_caller]
fn assert_same_misses(found: &Measures, simulated: &Measures, tolerance: f64) {
    let misses =
        |m: &Measures| [m.l1_misses, m.l2_misses, m.llc_misses, m.tlb_misses].map(Option::unwrap);
    let (found, expected) = (misses(found), misses(simulated));
    let limit = tolerance * expected[0].max(simulated.accesses() / 50) as f64;
    let agree = found.iter().zip(expected).all(|(a, b)| a.abs_diff(b) as f64 <= limit);
    assert!(agree, "estimated {found:?}, simulated {expected:?}");
}

proptest! {
    #![proptest_config(seeded(10))]

    #[test]
    fn sweeps_repeated_or_not(
        passes in prop::sample::select(vec![1u64, 2, 5, 60, 900]),
        stride in prop::sample::select(vec![8u64, 24, 64, 200, 256]),
        seed: u64,
    ) {
        let (accesses, code) = nest(passes, 0, RUN / passes, stride);
        let found = &sampled(&accesses, &code, 20, seed).sites[0];
        prop_assert_eq!((found.pattern, found.stride), (Some(Pattern::Strided), Some(stride as i64)));
        assert_near(found.footprint_bytes, footprint(&accesses), 0.12);
        assert_same_misses(found, &exact(&accesses).sites[0], 0.15);
    }

    #[test]
    fn columns_of_a_matrix(rows in 600..2000u64, pitch in prop::sample::select(vec![8192u64, 8256, 20_000]), seed: u64) {
        let (accesses, code) = nest(RUN / rows, 8, rows, pitch);
        let found = &sampled(&accesses, &code, 12, seed).sites[0];
        assert_near(found.footprint_bytes, footprint(&accesses), 0.15);
        assert_near(found.l1_misses, accesses.len() as u64, 0.05);
    }

    #[test]
    fn random_draws(bits in 5..19u32, spacing in prop::sample::select(vec![64u64, 256]), seed: u64) {
        let accesses: Vec<_> = (0..RUN).map(|i| load(0, mix(seed ^ i) % (1 << bits) * spacing)).collect();
        let found = &sampled(&accesses, &[], 40, seed).sites[0];
        prop_assert_eq!(found.pattern, Some(Pattern::Indirect));
        assert_near(found.footprint_bytes, footprint(&accesses), 0.1);
        if spacing == 64 {
            assert_same_misses(found, &exact(&accesses).sites[0], 0.15);
        }
    }

    #[test]
    fn permutations(passes in prop::sample::select(vec![1u64, 4, 50]), seed: u64) {
        let mut lines: Vec<u64> = (0..RUN / passes).collect();
        lines.sort_by_key(|&line| mix(seed ^ line));
        let accesses: Vec<_> = lines.iter().cycle().take(RUN as usize).map(|line| load(0, line * 64)).collect();
        let found = &sampled(&accesses, &[], 60, seed).sites[0];
        assert_near(found.footprint_bytes, RUN / passes * 64, 0.15);
    }

    #[test]
    fn a_hot_set_beside_a_large_cold_one(cold_in in 3..12u64, seed: u64) {
        let offset = |i: u64| match mix(seed ^ i) {
            draw if draw % cold_in == 0 => (1 << 30) + (draw >> 20) % 50_000 * 64,
            draw => (draw >> 20) % 40 * 64,
        };
        let accesses: Vec<_> = (0..RUN).map(|i| load(0, offset(i))).collect();
        let found = &sampled(&accesses, &[], 60, seed).sites[0];
        assert_near(found.footprint_bytes, footprint(&accesses), 0.15);
        assert_same_misses(found, &exact(&accesses).sites[0], 0.25);
    }

    #[test]
    fn an_allocator_that_each_burst_meets_once_misses_once_on_each_page(seed: u64) {
        let access = |i: u64| if i.is_multiple_of(600) { load(0, (1 << 30) + i / 600 * 1000) } else { load(1, i % 8 * 8) };
        let accesses: Vec<_> = (0..RUN).map(access).collect();
        let pages = RUN / 600 * 1000 / 4096;
        let misses = sampled(&accesses, &[], 100, seed).sites[0].tlb_misses.unwrap();
        prop_assert!((pages / 2..pages * 2).contains(&misses), "{} for {} pages", misses, pages);
    }

    #[test]
    fn one_field_of_large_records(seed: u64) {
        // As from malloc, with another block among them now and then.
        let field = |record: u64| record * 4368 + record / 500 * 48;
        let access = |i: u64| if i.is_multiple_of(50) { load(0, (1 << 30) + field(i / 200)) } else { load(1, i % 8 * 8) };
        let accesses: Vec<_> = (0..RUN).map(access).collect();
        let found = &sampled(&accesses, &[], 60, seed).sites[0];
        assert_near(found.footprint_bytes, RUN / 200 * 64, 0.15);
    }

    #[test]
    fn a_group_has_the_union_of_its_sites(
        sites in 2..5u64,
        shared: bool,
        interleaved: bool,
        seed: u64,
    ) {
        let each = RUN / sites;
        let access = |i: u64| {
            let (site, step) = if interleaved { (i % sites, i / sites) } else { (i / each, i % each) };
            load(site as u32, step * 32 + if shared { site * 8 } else { site << 32 })
        };
        let accesses: Vec<_> = (0..each * sites).map(access).collect();
        let expected = footprint(&accesses);
        assert_near(sampled(&accesses, &[], 80, seed).functions[0].measures.footprint_bytes, expected, 0.12);
        prop_assert_eq!(exact(&accesses).functions[0].measures.footprint_bytes, Some(expected));
    }

    #[test]
    fn exact_footprints_count_every_line_of_every_range(
        ranges in prop::collection::vec((0..3u32, 0..1u64 << 18, 1..9000u32), 1..200),
    ) {
        let accesses: Vec<_> = ranges.iter().map(|&(site, at, size)| Access { size, ..load(site, at) }).collect();
        let results = exact(&accesses);
        for (site, found) in (0..).zip(&results.sites) {
            let own = ranges.iter().filter(|range| range.0 == site);
            let lines: HashSet<_> = own.flat_map(|&(_, at, size)| at / 64..=(at + u64::from(size) - 1) / 64).collect();
            prop_assert_eq!(found.footprint_bytes.unwrap_or(0), lines.len() as u64 * 64);
        }
    }
}

#[test]
fn processes_do_not_share_memory() {
    let accesses: Vec<_> = (0..100).map(|line| load(0, line * 64)).collect();
    let touches = &touches(&accesses);
    let stream =
        |pid| AnalysisInput::Stream(StreamPiece { pid, thread: pid, window: None, touches });
    let found = &analyse(&[Batch::Sites(&[site(0, 200)])], &[stream(1), stream(2)]).sites[0];
    assert_eq!((found.footprint_bytes, found.llc_misses), (Some(200 * 64), Some(200)));
    assert_eq!(found.basis, Basis::Exact);
}

#[test]
fn a_site_without_samples_has_a_pattern_but_no_modelled_figures() {
    let (accesses, code) = nest(10, 0, 100, 24);
    let found =
        &analyse(&[Batch::Sites(&sites_of(&accesses))], &[AnalysisInput::Instructions(&code)])
            .sites[0];
    assert_eq!((found.pattern, found.stride), (Some(Pattern::Strided), Some(24)));
    assert_eq!((found.footprint_bytes, found.l1_misses, found.cost_ns), (None, None, None));
}

#[test]
fn time_that_lands_after_a_load_is_the_loads() {
    let (accesses, mut code) = nest(100, 8, 4000, 8192);
    (code[3].time_ns, code[3].time_samples) = (Some(3_000_000), 12);
    let found = &sampled(&accesses, &code, 20, 1).sites[0];
    assert_near(found.time_ns, 3_000_000, 0.0);
    let (cost, (low, high)) = (found.cost_ns.unwrap(), found.detail.cost_interval_ns.unwrap());
    assert!((2_000_000..=3_000_000).contains(&cost) && low < cost && cost < high, "{found:?}");
}

#[test]
fn library_frames_are_charged_to_the_projects_line() {
    let file = |id, is_project| SourceFile {
        id: FileId(id),
        path: format!("{id}.h"),
        is_project,
        text: None,
    };
    let frame = |file, line| Frame {
        function: None,
        file: Some(FileId(file)),
        line: Some(line),
        column: None,
    };
    let frames = vec![frame(0, 1), frame(1, 2), frame(1, 3)];
    let location = Location {
        id: LocationId(0),
        module: ModuleId(0),
        function: None,
        function_file: None,
        frames,
    };
    let results = analyse(
        &[
            Batch::Files(&[file(0, false), file(1, true)]),
            Batch::Locations(&[location]),
            Batch::Sites(&[site(0, 5), site(1, 7)]),
        ],
        &[],
    );
    let summary = |rows: &[LineMeasures]| {
        rows.iter().map(|r| (r.line, r.measures.accesses())).collect::<Vec<_>>()
    };
    assert_eq!(summary(&results.lines), [(Some(1), 12)]);
    assert_eq!(summary(&results.project_lines), [(Some(2), 12)]);
}

fn extreme() -> impl Strategy<Value = u64> {
    prop_oneof![
        0..4u64,
        0..100_000u64,
        (0..40u64).prop_map(|n| n * 4096),
        any::<u64>(),
        Just(u64::MAX)
    ]
}

fn any_instruction() -> impl Strategy<Value = (u64, Option<u64>, Semantics)> {
    let register = prop::option::of(prop::sample::select(vec![0, 1, 61, 62]).prop_map(Register));
    let operand = (register.clone(), register.clone(), any::<(u8, i64, bool, bool)>()).prop_map(
        |(base, index, (scale, displacement, loads, stores))| MemoryOperand {
            base,
            index,
            scale,
            displacement,
            loads,
            stores,
        },
    );
    let linear =
        (register, any::<(i32, i64)>()).prop_map(|(register, (factor, constant))| Linear {
            terms: [Some((register.map_or(Input::Memory, Input::Register), factor)), None],
            constant,
        });
    let flow = (0..12u8, 0..30u64).prop_map(|(kind, to)| match kind {
        0 => Flow::Jump(ModuleAddress(to)),
        1..=3 => Flow::Branch(ModuleAddress(to)),
        4 => Flow::Call(ModuleAddress(to)),
        5 => Flow::IndirectJump,
        6 => Flow::Return,
        _ => Flow::Next,
    });
    let hint = prop::sample::select(vec![
        MemoryHint::None,
        MemoryHint::None,
        MemoryHint::Prefetch,
        MemoryHint::Repeated,
    ]);
    let semantics =
        (0..4u64, 0..4u64, prop::option::of(operand), flow, prop::option::of(linear), hint)
            .prop_map(|(reads, writes, operand, flow, linear, hint)| Semantics {
                reads: Registers(reads),
                writes: Registers(writes),
                operands: [operand, None],
                flow,
                linear,
                latency: 1,
                hint,
            });
    (extreme(), prop::option::of(0..1u64 << 40), semantics)
}

proptest! {
    #![proptest_config(seeded(400))]

    #[test]
    fn any_rows_at_all_give_costs_within_the_time(
        code in prop::collection::vec(any_instruction(), 0..30),
        runs in prop::collection::vec((0..32u32, extreme(), extreme(), 0..40u64, extreme()), 0..30),
        weight in prop_oneof![Just(0.0), Just(f64::NAN), 0.5..1e6],
    ) {
        let code: Vec<_> = (0..).zip(code).map(|(ip, (executions, time_ns, semantics))| Instruction {
            module: ModuleId(0),
            ip: ModuleAddress(ip),
            length: 1,
            executions,
            time_ns,
            time_samples: 9,
            page_faults: None, added: 0.0,
            site: semantics.operands[0].map(|_| SiteId(ip as u32)),
            location: Some(LocationId(0)),
            semantics,
        }).collect();
        let sites: Vec<_> = code.iter().filter_map(|i| Some(site(i.site?.0, i.executions))).collect();
        let bursts: Vec<_> = (0..).zip(&runs).map(|(id, &(site, start, step, count, size))| {
            let access = |n: u64| Access { addr: RuntimeAddress(start.wrapping_add(step.wrapping_mul(n))), size: size as u32, ..load(site % 8, 0) };
            Burst { id, pid: id % 2, thread: id % 3, cpu: None, time_ns: None, weight, accesses: (0..count).map(access).collect() }
        }).collect();
        let results = analyse(&[Batch::Bursts(&bursts), Batch::Sites(&sites)], &[AnalysisInput::Instructions(&code)]);
        prop_assert_eq!(results.sites.len(), sites.len());
        for found in &results.sites {
            prop_assert!(found.cost_ns <= found.time_ns, "{found:?}");
            prop_assert!(found.l1_misses >= found.l2_misses && found.l2_misses >= found.llc_misses, "{found:?}");
        }
    }
}

#[test]
fn the_first_writer_of_a_large_array_has_its_page_faults() {
    let write = |i: u64| Access { kind: AccessKind::Store, ..load(0, i * 64) };
    let accesses: Vec<_> =
        (0..65_536).map(write).chain((0..65_536).map(|i| load(1, i * 64))).collect();
    let sites = [Site { stores: 65_536, ..site(0, 0) }, site(1, 65_536)];
    let found =
        analyse(&[Batch::Bursts(&bursts_of(&accesses, 60, 1)), Batch::Sites(&sites)], &[]).sites;
    assert_near(found[0].detail.fault_ns, 1024 * small_machine().fault_ns as u64, 0.1);
    assert_eq!(found[1].detail.fault_ns, None);
}

#[test]
fn searches_reach_the_leaves_of_a_tree_whose_nodes_are_scattered() {
    const LEVELS: u64 = 15;
    let search = |i: u64| {
        let leaf = (1 << (LEVELS - 1)) | (mix(i) % (1 << (LEVELS - 1)));
        (0..LEVELS).rev().map(move |up| load(0, (leaf >> up) * 20_011 % (1 << LEVELS) * 64))
    };
    let accesses: Vec<_> = (0..60_000).flat_map(search).collect();
    assert_near(
        sampled(&accesses, &[], 30, 1).sites[0].footprint_bytes,
        footprint(&accesses),
        0.15,
    );
}
