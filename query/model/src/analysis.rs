//! The sink that gathers a run's rows, and in the end turns them into measures.

use crate::attribution::Attribution;
use crate::chains::Chains;
use crate::code::Code;
use crate::evidence::Evidence;
use crate::faults::Faults;
use crate::hot_code::hot_code;
use crate::huge_pages;
use crate::kept_bursts::KeptBursts;
use crate::measures::{Measurer, Verdicts};
use crate::misses::{Simulation, Simulator};
use crate::observed::Observed;
use crate::parallel::join;
use crate::profile::send_profile;
use crate::rollup;
use crate::run::{Run, SiteNumbers};
use crate::samples::Samples;
use crate::source::Source;
use crate::split::{Split, event_weights, share_counts};
use crate::windows::{WindowSimulator, Windows};
use crate::zones::ZoneBursts;
use memlens_rows::*;

/// Later ones get no footprint and no cost.
const MAX_SPANS: usize = 1 << 20;

/// Takes a run's rows, and in the end gives the measures of its sites, lines and functions.
#[derive(Default)]
pub struct Analysis {
    machine: Machine,
    files: Vec<SourceFile>,
    locations: Vec<Location>,
    sites: Vec<Site>,
    instructions: Vec<Instruction>,
    observed: Observed,
    faults: Faults,
    /// Phases and operators, which come before the bursts do.
    spans: Vec<Zone>,
    classes: Vec<SiteClass>,
    bursts: KeptBursts,
    huge_pages: Vec<HugePages>,
    resident_bytes: Option<u64>,
    zones: ZoneBursts,
    attribution: Attribution,
    /// Set once a complete stream has begun to arrive.
    simulator: Option<Simulation<Simulator>>,
    windows: Option<Simulation<WindowSimulator>>,
}

impl Analysis {
    /// A machine that is not [plausible](Machine::is_plausible) gives way to a typical one.
    pub fn new(machine: Machine) -> Self {
        let machine = if machine.is_plausible() { machine } else { Machine::default() };
        Self { machine, ..Self::default() }
    }

    /// For a trace of any length: it models no more bursts than a long one would be thinned to.
    pub fn of_import(machine: Machine) -> Self {
        let mut analysis = Self::new(machine);
        analysis.bursts.is_thinned_early = true;
        analysis
    }

    pub fn machine(&self) -> &Machine {
        &self.machine
    }

    /// A sink for zones, once the bursts have come. `threads` gives the thread of each track.
    pub fn zone_bursts(&self, threads: impl Iterator<Item = (Text, u32)>) -> ZoneBursts {
        ZoneBursts::new(self.bursts.kept(), &self.attribution.time_samples, threads)
    }

    pub fn measure_zones(&mut self, zones: ZoneBursts) {
        self.zones = zones;
    }

    /// Emits site measures, lines, project lines, functions and stats.
    pub fn finish(mut self, sink: &mut dyn Sink) -> Result<(), SinkError> {
        self.zones.add_across_threads(
            self.bursts.kept(),
            &self.attribution.time_samples,
            &self.spans,
        );
        let source = Source::new(self.files, self.locations);
        let is_modelled = !self.bursts.kept().is_empty()
            || !self.instructions.is_empty()
            || self.simulator.is_some();
        if !is_modelled && self.attribution.is_empty() && !self.observed.is_empty() {
            let run = Run::new(self.machine, source, self.sites, Vec::new());
            return send_profile(&run, &self.observed.settle(&run), &self.faults, sink);
        }
        let (left_out, mut attribution, mut sites) =
            (self.bursts.left_out(), self.attribution, self.sites);
        let ((chains, split, huge_shares, samples), code) = join(
            || {
                let chains = Chains::new(std::mem::take(&mut attribution.calls), &source);
                let mut bursts = self.bursts.into_bursts();
                let split =
                    Split::new(&source, &chains, &mut sites, &mut bursts, &attribution.origins);
                let (numbers, count) = (SiteNumbers::new(&sites), sites.len());
                let huge_shares = huge_pages::shares(&self.huge_pages, &bursts, &numbers, count);
                (chains, split, huge_shares, Samples::new(&numbers, count, bursts))
            },
            || Code::of_source(self.instructions, &source),
        );
        let mut run =
            Run::of_parts(self.machine, source, code, sites, split).classed(&self.classes);
        let weights = event_weights(&run, &samples);
        share_counts(&mut run, &samples, &weights);
        (run.huge_shares, run.timed) = (huge_shares, attribution.timed_callers(&run, &chains));
        run.resident_bytes = self.resident_bytes;
        run.running = crate::sharing::Running::new(&attribution.time_samples);
        let (misses, footprints) =
            self.simulator.map(|simulator| simulator.end().finish(&run)).unzip();
        let sum_bursts = |chances| attribution.sum_bursts(&run, &samples, weights, chances);
        let windows = || self.windows.and_then(|it| Windows::new(it.end(), &run, &samples));
        let evidence = Evidence::gather(&run, &samples, misses, windows, sum_bursts);
        let verdicts = Verdicts::new(&evidence, footprints, self.observed.settle(&run));
        let measurer = || Measurer::new(&evidence, &verdicts);
        let ((mut lines, mut project_lines, uses), rest) = join(
            || {
                let lines_at = |frame_of| {
                    let mut lines = rollup::lines(&run, &mut measurer(), frame_of).collect();
                    self.faults.charge_lines(&run.source, &mut lines, frame_of);
                    lines
                };
                let lines: Vec<_> = lines_at(Source::innermost_frame);
                let differ = rollup::scopes_differ(&run, &self.faults);
                let project_lines =
                    if differ { lines_at(Source::project_frame) } else { lines.clone() };
                attribution.make_table(&run, &measurer(), chains);
                let uses = attribution.uses(&run, &mut measurer());
                (lines, project_lines, uses)
            },
            || {
                sink.accept(Batch::HotCode(&hot_code(&evidence)))?;
                rollup::sites(&run, &mut measurer(), sink)?;
                sink.accept(Batch::Columns(&crate::columns::columns(&run, &mut measurer())))?;
                Ok::<_, SinkError>(rollup::functions(&run, &mut measurer()))
            },
        );
        let (mut functions, footprint) = (rest?, verdicts.whole_footprint());
        self.faults.charge_functions(&run.source, &mut functions);
        attribution.finish(&run, &uses, &mut measurer(), [&mut lines, &mut project_lines], sink)?;
        sink.accept(Batch::Lines(&lines))?;
        sink.accept(Batch::ProjectLines(&project_lines))?;
        sink.accept(Batch::Functions(&functions))?;
        sink.accept(Batch::ContextMeasures(&verdicts.observed.contexts(&run)))?;
        let like = crate::callers::blank(lines.iter().map(|row| &row.measures));
        sink.accept(Batch::ZoneMeasures(&self.zones.measures(
            &run,
            &attribution,
            &like,
            &mut measurer(),
        )))?;
        footprint.map_or(Ok(()), |bytes| sink.accept(Batch::RunFootprint(bytes)))?;
        sink.accept(Batch::Stats(&stats(&evidence, &verdicts.observed, left_out)))
    }
}

fn stats(evidence: &Evidence, observed: &Observed, left_out: u64) -> Vec<StatCount> {
    let unknown = (0..evidence.misses.len()).filter(|&site| evidence.misses[site].is_none());
    let unknown = unknown.filter(|&site| !observed.has(evidence.run.sites[site].id));
    let accesses =
        unknown.clone().fold(0u64, |sum, s| sum.saturating_add(evidence.run.accesses(s)));
    [
        (Stat::SitesWithoutSamples, unknown.count() as u64),
        (Stat::AccessesWithoutSamples, accesses),
        (Stat::AccessesOfUnknownSites, evidence.samples.strays),
    ]
    .into_iter()
    .chain((left_out > 0).then_some((Stat::BurstsLeftOutOfAnalysis, left_out)))
    .map(StatCount::from)
    .collect()
}

impl Sink for Analysis {
    fn accept(&mut self, batch: Batch<'_>) -> Result<(), SinkError> {
        self.attribution.accept(batch)?;
        match batch {
            Batch::Files(files) => self.files.extend(files.iter().map(|file| SourceFile {
                path: file.path.clone(),
                text: None,
                ..*file
            })),
            Batch::Locations(locations) => self.locations.extend_from_slice(locations),
            Batch::Sites(sites) => self
                .sites
                .extend(sites.iter().map(|site| Site { instruction: String::new(), ..*site })),
            Batch::HugePages(ranges) => self.huge_pages.extend_from_slice(ranges),
            Batch::SiteClasses(classes) => self.classes.extend_from_slice(classes),
            Batch::Zones(zones) => {
                let is_recorded = |zone: &&Zone| {
                    matches!(zone.kind, ZoneKind::Phase | ZoneKind::Operator)
                        && zone.calls.is_none()
                };
                let bare = |zone: &Zone| Zone { args: None, ..zone.clone() };
                self.spans.extend(
                    zones.iter().filter(is_recorded).take(MAX_SPANS - self.spans.len()).map(bare),
                );
            }
            Batch::Faults(faults) => self.faults.add(faults),
            Batch::Bursts(bursts) => self.bursts.add(bursts),
            other => self.observed.accept(other),
        }
        Ok(())
    }

    fn analyze(&mut self, input: AnalysisInput<'_>) -> Result<(), SinkError> {
        self.attribution.analyze(input)?;
        match input {
            AnalysisInput::Instructions(instructions) => {
                self.instructions.extend_from_slice(instructions)
            }
            AnalysisInput::ResidentBytes(bytes) => self.resident_bytes = Some(bytes),
            AnalysisInput::Stream(piece) if piece.window.is_some() => {
                let start = || Simulation::start(|| WindowSimulator::new(&self.machine));
                self.windows.get_or_insert_with(start).feed(piece)
            }
            AnalysisInput::Stream(piece) => {
                let start = || Simulation::start(|| Simulator::new(&self.machine));
                self.simulator.get_or_insert_with(start).feed(piece)
            }
            other => self.observed.analyze(other),
        }
        Ok(())
    }
}
