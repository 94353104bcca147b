//! Decodes the pieces of a hardware trace into samples and writes.

use super::aux_area::{ARM_SPE, TraceDecoders};
use super::state::{RecordingState, moment};
use super::{pt, spe};
use crate::profile::{Moment, Observation};
use crate::{Result, Rows};
use memlens_os::perf::{Fields, Sample, known};
use memlens_rows::Stat;

/// Keeps what is decoded at a time small.
const SLICE_BYTES: usize = 64 << 10;

impl RecordingState {
    /// Reads an `AUXTRACE` record, which the trace's bytes follow.
    pub fn trace(&mut self, mut fields: Fields<'_>, rows: &mut Rows<'_>) -> Option<Result<()>> {
        let (_size, offset, reference) = (fields.u64()?, fields.u64()?, fields.u64()?);
        let (key, thread, cpu, _) = (fields.u32()?, fields.u32()?, fields.u32()?, fields.u32()?);
        let mut stream = self.aux.take_stream(key);
        // Each piece is padded to a multiple of eight bytes. A labelled one begins with a record.
        let continues = offset > 0 && stream.end.wrapping_sub(offset) < 8 && !self.aux.is_labelled;
        stream.end = offset.wrapping_add(fields.0.len() as u64);
        let time_ns = self.aux.is_labelled.then_some(reference);
        let at = Moment { pid: None, thread: known(thread), cpu: known(cpu), time_ns };
        let mut outcome = self.decode(&mut stream, fields.0, continues, at, rows);
        if self.aux.has_ptwrites {
            outcome = outcome.and_then(|()| self.ptwrites.end_piece(rows));
        }
        self.aux.put_stream(key, stream, rows);
        Some(outcome)
    }

    /// A sample that holds the last kilobytes of its thread's trace.
    pub fn sampled_trace(&mut self, sample: &Sample<'_>, rows: &mut Rows<'_>) -> Result<()> {
        let key = sample.thread.unwrap_or(0);
        let mut stream = self.aux.take_stream(key);
        self.ptwrites.note_sample(sample.period, rows);
        self.decode(&mut stream, sample.aux, false, moment(sample), rows)?;
        self.aux.put_stream(key, stream, rows);
        self.ptwrites.end_piece(rows)
    }

    fn decode(
        &mut self,
        stream: &mut TraceDecoders,
        bytes: &[u8],
        continues: bool,
        at: Moment,
        rows: &mut Rows<'_>,
    ) -> Result<()> {
        let mut seen = if self.aux.has_ptwrites { stream.overlap.next(bytes) } else { 0 };
        if continues {
            seen = 0;
        } else {
            stream.rest.clear();
            stream.pt.restart();
            stream.spe.restart();
        }
        // What the last snapshot had too is decoded, for the addresses in it, but not used again.
        let (old, new) = bytes.split_at(seen);
        let old = old.chunks(SLICE_BYTES).map(|slice| (slice, false));
        let (mut records, mut items) = (Vec::new(), Vec::new());
        for (slice, is_new) in old.chain(new.chunks(SLICE_BYTES).map(|slice| (slice, true))) {
            stream.rest.extend_from_slice(slice);
            let left = match self.aux.format {
                Some(ARM_SPE) => stream.spe.decode(&stream.rest, &mut records).len(),
                _ if self.aux.has_ptwrites => stream.pt.decode(&stream.rest, &mut items).len(),
                _ => {
                    rows.count(Stat::UndecodedTraceBytes, slice.len() as u64);
                    0
                }
            };
            stream.rest.drain(..stream.rest.len() - left);
            records.drain(..).try_for_each(|record| self.spe_record(&record, at, rows))?;
            items.drain(..).filter(|_| is_new).try_for_each(|item| self.pt_item(item, at, rows))?;
        }
        Ok(())
    }

    /// A processor's trace holds every thread that ran there.
    fn moment(&mut self, stream: Moment, ticks: Option<u64>, context: Option<u32>) -> Moment {
        let time_ns = self.aux.time(ticks).or(stream.time_ns);
        let running = || self.aux.thread_on(stream.cpu, time_ns).filter(|_| stream.pid.is_none());
        let thread = context.or_else(running).or(stream.thread);
        let pid = stream.pid.or(thread.and_then(|thread| self.tasks.process_of(thread))).or(thread);
        let at = Moment { pid, thread, cpu: stream.cpu, time_ns };
        self.list_thread(at);
        at
    }

    fn spe_record(
        &mut self,
        record: &spe::Record,
        stream: Moment,
        rows: &mut Rows<'_>,
    ) -> Result<()> {
        let Some(access) = record.access(self.aux.is_arm_core) else {
            rows.count(Stat::SamplesOfOtherOperations, 1);
            return Ok(());
        };
        rows.count(Stat::SamplesOfSelectedAccesses, self.aux.is_spe_filtered.into());
        let at = self.moment(stream, record.ticks, record.context);
        let site = self.tasks.site(at.pid, record.ip.unwrap_or(0), &mut self.profile.code)?;
        let weight = self.aux.spe_period.saturating_mul(self.thinning);
        self.profile.sample(at, (site, None), weight, Observation::Access(access), rows)
    }

    fn pt_item(&mut self, item: pt::Item, stream: Moment, rows: &mut Rows<'_>) -> Result<()> {
        let pt::Item::Write { ip, payload, ticks } = item else {
            return self.ptwrites.gap(rows);
        };
        let at = self.moment(stream, ticks, None);
        let site = self.tasks.site(at.pid, ip, &mut self.profile.code)?;
        self.ptwrites.write(site, payload, at, &mut self.profile, rows)
    }
}
