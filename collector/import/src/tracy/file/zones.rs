//! The messages and zone trees of threads, and those of GPUs and other devices.

use super::blocks::{ReadStop, Step};
use super::tables::{ENTRY_BYTES, StringRef};
use super::{CaptureReader, Message};
use crate::timeline::MAX_DEPTH;
use crate::tracy::output::{OpenZone, ZoneStack, device_track};
use memlens_rows::{Stat, ZoneKind};
use rustc_hash::FxHashMap;

/// The numbers of a zone's own text and name among the strings.
type Extra = [u32; 2];

/// In place of the start of a zone whose time the device never gave.
const NEVER_ANSWERED: i64 = -1;

fn check_depth(depth: usize) -> Step {
    if depth < MAX_DEPTH { Ok(()) } else { Err(ReadStop::TooDeep) }
}

impl CaptureReader<'_, '_> {
    pub(super) fn threads(&mut self) -> Step {
        let (mut messages, mut time) = (FxHashMap::default(), 0);
        for _ in 0..self.data.u64()? {
            self.data.keep(3 * ENTRY_BYTES)?;
            messages.insert(self.data.u64()?, self.messages.len());
            let (time_ns, text) = (self.data.time(&mut time)?, StringRef::read(&mut self.data)?);
            // Its colour and call stack, and in newer files its source and severity.
            self.data.skip(if self.version >= [0, 13, 2] { 9 } else { 7 })?;
            self.messages.push(Message { text, track: None, time_ns });
        }
        let mut extras: Vec<Extra> = Vec::new();
        for _ in 0..self.data.u64()? {
            self.data.keep(size_of::<Extra>() as u64)?;
            let [_, _, _, a, b, c, d, e, f, _, _, _] = self.data.array()?;
            extras.push([[a, b, c, 0], [d, e, f, 0]].map(u32::from_le_bytes));
        }

        // The counts of zones and of lists of children.
        self.data.skip(16)?;
        for _ in 0..self.data.u64()? {
            let track = self.tables.track(self.data.u64()?);
            // Two counts, whether it is a fiber, and in newer files its group.
            self.data.skip(if self.version >= [0, 11, 1] { 21 } else { 17 })?;
            let mut stack = ZoneStack { track, open: Vec::new() };
            let outcome = self.tree(&extras, &mut stack);
            // Only a file that is cut off leaves any.
            self.out.close_all(&mut stack)?;
            outcome?;
            for _ in 0..self.data.u64()? {
                if let Some(&at) = messages.get(&self.data.u64()?) {
                    self.messages[at].track = Some(stack.track.clone());
                }
            }
            // Call stack samples at context switches, and the others.
            for _ in 0..2 {
                self.out.rows.count(Stat::SkippedEvents, self.data.skip_list(11)?);
            }
        }
        Ok(())
    }

    fn tree(&mut self, extras: &[Extra], stack: &mut ZoneStack) -> Step {
        let (mut time, mut unread) = (0, vec![self.data.uint::<4>()?]);
        while let Some(siblings) = unread.last_mut() {
            if *siblings == 0 {
                unread.pop();
                if !stack.open.is_empty() {
                    let end = self.data.time(&mut time)?;
                    self.out.close(stack, (end >= 0).then_some(end))?;
                }
                continue;
            }
            *siblings -= 1;
            check_depth(stack.open.len())?;
            let place = self.tables.place(self.data.uint::<2>()?);
            let mut zone = OpenZone::new(place, self.data.time(&mut time)?);
            if let extra @ 1.. = self.data.uint::<4>()? {
                let numbers = extras.get(extra as usize).copied().unwrap_or_default();
                let text = |number: u32| Some(self.tables.numbered(number.into())?.clone());
                [zone.text, zone.name] = numbers.map(text);
            }
            unread.push(self.data.uint::<4>()?);
            stack.open.push(zone);
        }
        Ok(())
    }

    pub(super) fn devices(&mut self) -> Step {
        let has_notes = self.version >= [0, 12, 4];
        self.data.skip(16)?;
        for context in 0..self.data.u64()? {
            // Its thread, calibration, count, period and type; after the name, its clock's range.
            self.data.skip(8 + 1 + 8 + 4 + 1)?;
            let name = self.tables.numbered(self.data.uint::<3>()?).cloned();
            self.data.skip(8)?;
            if has_notes {
                self.data.skip_list(11)?;
            }
            for _ in 0..self.data.u64()? {
                let track = device_track(name.as_deref(), context, self.data.u64()?);
                self.device_tree(&track, has_notes)?;
            }
            for _ in 0..if has_notes { self.data.u64()? } else { 0 } {
                self.data.skip(2)?;
                self.out.rows.count(Stat::SkippedEvents, self.data.skip_list(16)?);
            }
        }
        Ok(())
    }

    /// Each time on the device follows that at which the CPU asked for it.
    fn device_tree(&mut self, track: &str, has_query_ids: bool) -> Step {
        let (mut time, mut unread, mut stack) = (0, vec![self.data.u64()?], Vec::new());
        while let Some(siblings) = unread.last_mut() {
            if *siblings > 0 {
                *siblings -= 1;
                check_depth(stack.len())?;
                self.data.skip(8)?;
                stack.push((self.data.time(&mut time)?, self.data.uint::<2>()?));
                // Its call stack and thread.
                self.data.skip(5)?;
                unread.push(self.data.u64()?);
                continue;
            }
            unread.pop();
            let Some((start, place)) = stack.pop() else { break };
            self.data.skip(8)?;
            let end = self.data.time(&mut time)?;
            self.data.skip(if has_query_ids { 2 } else { 0 })?;
            if start == NEVER_ANSWERED {
                self.out.rows.count(Stat::SkippedEvents, 1);
            } else {
                let place = self.tables.place(place);
                self.out.span(ZoneKind::Device, &place, track, (start, Some(end)))?;
            }
        }
        Ok(())
    }
}
