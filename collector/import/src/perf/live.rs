//! Decodes the records that `memlens record` has copied from the kernel's buffers.

use super::code_caches::CodeCaches;
use super::event::Event;
use super::meaning::Meaning;
use super::ptwrite::Ptwrites;
use super::session::RecordDecoder;
use super::stream::Stream;
use crate::profile::Profile;
use crate::{Result, Rows};
use memlens_os::perf::{Attr, MappingNotice};
use std::io::Read;
use std::ops::Range;

const NAME: &str = "the recording";

/// What a file's header would say.
#[derive(Default)]
pub struct Capture {
    pub events: Vec<CapturedEvent>,
    pub origin_ns: u64,
    /// Each further section of this size has kept half as many of its samples.
    pub section_bytes: u64,
    /// For Arm's trace: the period, and the text of the processor's id register.
    pub spe: Option<(u64, String)>,
    /// Of processes that ran already: pid, addresses, offset and path.
    pub mappings: Vec<(u32, Range<u64>, u64, String)>,
    /// The same for threads: pid, thread and name.
    pub names: Vec<(u32, u32, String)>,
    pub caches: CodeCaches,
}

pub struct CapturedEvent {
    pub attr: Attr,
    pub ids: Vec<[u8; 8]>,
    pub meaning: Meaning,
}

impl Capture {
    pub fn decode(self, records: Box<dyn Read + Send>, rows: &mut Rows<'_>) -> Result<Profile> {
        let mut session = RecordDecoder::new(NAME, Profile::new(None), Ptwrites::default());
        for CapturedEvent { attr, ids, meaning } in self.events {
            session.add_event(Event { name: None, attr, known_meaning: Some(meaning) }, &ids)?;
        }
        let state = &mut session.state;
        state.profile.elapsed(self.origin_ns);
        (state.caches, state.section_bytes) = (self.caches, self.section_bytes);
        if let Some((period, id)) = self.spe {
            state.aux.use_spe(period, false);
            (state.aux.is_arm_core, state.aux.is_labelled) =
                (super::features::is_arm_core(&id), true);
        }
        for (pid, Range { start, end }, offset, path) in self.mappings {
            let length = end - start;
            let notice = MappingNotice { pid, start, length, offset, path, ..Default::default() };
            state.tasks.add_mapping(&notice, &mut state.profile.code)?;
        }
        self.names.iter().for_each(|(pid, thread, name)| state.tasks.rename(*pid, *thread, name));
        let mut stream = Stream::new(NAME, records, 0, None);
        while stream.advance(&mut session, rows)? {}
        Ok(session.finish(rows)?.0)
    }
}
