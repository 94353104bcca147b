//! Adds the processor's samples to a run of the tracer.

use super::sampler::Sampler;
use super::units::SamplingUnits;
use crate::{Mode, RecordOptions, SamplerError, Source};
use memlens_import::profile::{Address, Profile};
use memlens_import::{Discard, Options, Rows};
use memlens_rows::{Batch, HardwareSample, ModuleId, Sink, SinkError, SiteId, Stat, StatCount};
use memlens_symbols::ModuleSymbols;
use memlens_tracer::{ClosingCache, Trace};
use rustc_hash::FxHashMap;
use std::sync::OnceLock;
use std::time::Instant;

/// Beyond this many, every other sample is dropped, and the rest weigh double.
const MOST_SAMPLES: usize = 1 << 20;

pub struct BesideTracer<'a> {
    options: &'a RecordOptions,
    sampler: OnceLock<Result<Sampler, SamplerError>>,
}

/// The samples wait here until the tracer's sites are known.
#[derive(Default)]
struct Kept {
    samples: Vec<HardwareSample>,
    seen: u64,
    halvings: u32,
    stats: Vec<StatCount>,
}

impl Kept {
    /// Returns warnings too.
    fn decode(&mut self, sampler: Sampler) -> Result<(Profile, Vec<String>), SamplerError> {
        let (options, mut nowhere) = (Options::default(), Discard);
        let mut rows = Rows::new(&options, self, &mut nowhere);
        let mut profile = sampler.decode(&mut rows)?;
        profile.flush(&mut rows)?;
        Ok((profile, rows.finish()?.warnings))
    }
}

impl Sink for Kept {
    fn accept(&mut self, batch: Batch<'_>) -> Result<(), SinkError> {
        if let Batch::Stats(stats) = batch {
            // The counts are the tracer's, so it does no harm that few loads are followed.
            self.stats.extend(
                stats.iter().filter(|stat| stat.name != Stat::SamplesOfSelectedAccesses).cloned(),
            );
        }
        let Batch::HardwareSamples(samples) = batch else { return Ok(()) };
        for sample in samples {
            self.samples.extend(self.seen.is_multiple_of(1 << self.halvings).then_some(sample));
            self.seen += 1;
            if self.samples.len() > MOST_SAMPLES {
                self.samples = self.samples.iter().step_by(2).copied().collect();
                self.halvings += 1;
            }
        }
        Ok(())
    }
}

impl<'a> BesideTracer<'a> {
    pub fn new(options: &'a RecordOptions) -> Self {
        Self { options, sampler: OnceLock::new() }
    }

    /// Without the hardware or the right to use it, the tracer goes on alone. `doctor` says why.
    pub fn begin(&self, pid: u32, start: Instant) {
        // In an exact run, the tracer's own traffic decides what is in the caches.
        let is_wanted = self.options.source == Source::Auto && self.options.mode != Mode::Exact;
        let units = is_wanted.then(|| SamplingUnits::of_this_machine(None)).flatten();
        match units.map(|units| Sampler::begin(&units, self.options, pid, start, true)) {
            None | Some(Err(SamplerError::Refused { .. })) => {}
            Some(outcome) => _ = self.sampler.set(outcome),
        }
    }

    /// Learns what the positions in a cache stood for, before the tracer forgets.
    pub fn cache_closing(&self, cache: &ClosingCache<'_>) {
        let Some(Ok(sampler)) = self.sampler.get() else { return };
        let mut state = sampler.caught_up();
        let ips =
            cache.pids.iter().filter_map(|pid| state.spool.ips.as_mut()?.remove(pid)).flatten();
        let closed = crate::monitor::closed_cache(cache, ips);
        state.capture.caches.close(cache.pids, &closed);
    }

    /// Returns warnings. Only the sink can fail it, since the tracer's run needs no samples.
    pub fn finish(
        self,
        trace: &Trace,
        modules: &[ModuleSymbols],
        sink: &mut dyn Sink,
    ) -> Result<Vec<String>, SinkError> {
        let Some(sampler) = self.sampler.into_inner() else { return Ok(Vec::new()) };
        let mut kept = Kept::default();
        let (mut profile, warnings) = match sampler.and_then(|sampler| kept.decode(sampler)) {
            Ok(decoded) => decoded,
            Err(cause) => {
                let failed = StatCount { name: Stat::FailedHardwareSamplers, value: 1 };
                sink.accept(Batch::Stats(&[failed]))?;
                return Ok(vec![format!("the run has no hardware samples: {cause}")]);
            }
        };

        let own_id =
            |module: &ModuleSymbols| profile.code.binaries.id(&module.row(ModuleId(0)).path);
        let own_ids: Vec<_> = modules.iter().map(own_id).collect();
        // A sample names only a path, so it has no site in a file that was overwritten.
        let is_alone = |id: &ModuleId| own_ids.iter().filter(|other| *other == id).count() == 1;
        let are_alone: Vec<_> = own_ids.iter().map(is_alone).collect();
        let sites = (0..).map(SiteId).zip(&trace.instructions).filter(|(_, each)| {
            each.loads + each.stores > 0 && are_alone[each.place.module.index()]
        });
        let sites: FxHashMap<_, _> = sites
            .map(|(id, each)| ((own_ids[each.place.module.index()], each.place.offset), id))
            .collect();
        let decoded = kept.samples.len();
        kept.samples.retain_mut(|sample| {
            let spot = &profile.code.entry(sample.site).spot;
            let Address::InFile(offset) = spot.address else { return false };
            sample.weight = sample.weight.saturating_mul(1 << kept.halvings);
            sites.get(&(spot.module, offset)).map(|&site| sample.site = site).is_some()
        });
        let value = ((decoded - kept.samples.len()) as u64) << kept.halvings;
        kept.stats.extend(
            (value > 0).then_some(StatCount { name: Stat::HardwareSamplesOfNoSite, value }),
        );
        sink.accept(Batch::HardwareSamples(&kept.samples))?;
        sink.accept(Batch::Stats(&kept.stats)).map(|()| warnings)
    }
}
