//! Events carry addresses in the client. This asks for what lies there, and keeps the answers.

use super::protocol::{Event, Kind, Protocol};
use crate::tracy::output::{ZoneSource, thread_track};
use memlens_rows::Text;
use rustc_hash::FxHashMap;
use std::collections::VecDeque;

/// Both sides block while they write, so no more is asked than a socket surely holds.
const MAX_UNANSWERED: usize = 1024;
const MAX_ENTRIES: usize = 1 << 20;
const MAX_TEXT_BYTES: usize = 128 << 20;

/// Its number is the same in every protocol.
#[derive(Debug, Clone, Copy)]
pub enum Query {
    Terminate = 0,
    String = 1,
    Thread = 2,
    Place = 3,
}

pub fn packet(query: u8, address: u64) -> impl Iterator<Item = u8> {
    [query].into_iter().chain(address.to_le_bytes()).chain([0; 4])
}

/// The addresses of its name, function and file, and its line.
type RawSource = ([u64; 3], u32);

/// An entry is `None` until its answer has come.
#[derive(Default)]
pub struct Names {
    places: FxHashMap<u64, Option<RawSource>>,
    strings: FxHashMap<u64, Option<Text>>,
    threads: FxHashMap<u64, Option<Text>>,
    /// Tracy's number for the formatting of each plot.
    pub plot_formats: FxHashMap<u64, u8>,
    unsent: VecDeque<(Query, u64)>,
    /// The answers about places come in order, and do not say which they are.
    asked_places: VecDeque<u64>,
    unanswered: usize,
    text_bytes: usize,
    pub zones: u64,
    /// The client has sent its last event, and only answers now.
    pub has_terminated: bool,
}

impl Names {
    /// False if the frame does not end with an event.
    pub fn scan(&mut self, protocol: &mut Protocol, mut frame: &[u8]) -> bool {
        while let Some(event) = protocol.next(&mut frame) {
            self.event(protocol, &event);
        }
        frame.is_empty()
    }

    #[inline]
    fn event(&mut self, protocol: &Protocol, event: &Event<'_>) {
        let address = |at| event.uint::<8>(at);
        match event.kind {
            Kind::ZoneBegin(width) => self.ask(Query::Place, address(width)),
            Kind::ZoneEnd(_) => self.zones += 1,
            Kind::GpuBegin(_) => self.ask(Query::Place, address(protocol.context(event, 14).1)),
            Kind::ThreadContext => self.ask(Query::Thread, event.uint::<4>(0)),
            Kind::Alloc => self.ask(Query::Thread, event.uint::<4>(8)),
            Kind::MessageLiteral(at) => {
                self.ask(Query::String, protocol.message_address(event, at))
            }
            Kind::PlotInt | Kind::PlotFloat | Kind::PlotDouble | Kind::PoolName => {
                self.ask(Query::String, address(0));
            }
            Kind::FrameMark | Kind::FrameStart | Kind::Crash | Kind::FiberEnter => {
                self.ask(Query::String, address(8));
            }
            Kind::Power => self.ask(Query::String, address(16)),
            Kind::PlotConfig if self.plot_formats.len() < MAX_ENTRIES => {
                self.plot_formats.insert(address(0), event.uint::<1>(8) as u8);
            }
            Kind::PlaceReply => {
                let texts = [0, 8, 16].map(address);
                if let Some(place) = self.asked_places.pop_front() {
                    self.unanswered = self.unanswered.saturating_sub(1);
                    self.places.insert(place, Some((texts, event.uint::<4>(24) as u32)));
                    texts.into_iter().for_each(|text| self.ask(Query::String, text));
                }
            }
            Kind::StringReply | Kind::ThreadReply => {
                let is_string = event.kind == Kind::StringReply;
                let names = if is_string { &mut self.strings } else { &mut self.threads };
                if let Some(slot @ None) = names.get_mut(&address(0)) {
                    self.unanswered = self.unanswered.saturating_sub(1);
                    self.text_bytes += event.text.len();
                    *slot = Some(String::from_utf8_lossy(event.text).into());
                }
            }
            Kind::Terminate => self.has_terminated = true,
            _ => {}
        }
    }

    #[inline]
    fn ask(&mut self, query: Query, address: u64) {
        fn is_new<T>(known: &mut FxHashMap<u64, Option<T>>, address: u64) -> bool {
            let is_new = !known.contains_key(&address) && known.len() < MAX_ENTRIES;
            is_new && known.insert(address, None).is_none()
        }
        let is_new = match query {
            _ if address == 0 || self.text_bytes > MAX_TEXT_BYTES => false,
            Query::Place => is_new(&mut self.places, address),
            Query::Thread => is_new(&mut self.threads, address),
            _ => is_new(&mut self.strings, address),
        };
        if is_new {
            self.unsent.push_back((query, address));
            self.asked_places.extend(matches!(query, Query::Place).then_some(address));
        }
    }

    /// The packets to send now.
    pub fn queries(&mut self) -> Vec<u8> {
        let count = self.unsent.len().min(MAX_UNANSWERED - self.unanswered);
        self.unanswered += count;
        self.unsent
            .drain(..count)
            .flat_map(|(query, address)| packet(query as u8, address))
            .collect()
    }

    /// How many names are still unknown.
    pub fn missing(&self) -> usize {
        self.unsent.len() + self.unanswered
    }

    pub fn string(&self, address: u64) -> Option<Text> {
        self.strings.get(&address)?.clone()
    }

    /// Without an answer, the address still tells names apart.
    pub fn string_or_address(&self, address: u64) -> Text {
        self.string(address).unwrap_or_else(|| format!("{address:#x}").into())
    }

    pub(in crate::tracy) fn places(&self) -> FxHashMap<u64, ZoneSource> {
        let place = |(&address, raw): (&u64, &Option<RawSource>)| {
            let (texts, line) = raw.unwrap_or_default();
            let [name, function, file] = texts.map(|text| self.string(text));
            let function = function.or_else(|| Some(format!("{address:#x}").into()));
            (address, ZoneSource::new(name, function, file, line))
        };
        self.places.iter().map(place).collect()
    }

    pub fn track(&self, thread: u64) -> Text {
        thread_track(self.threads.get(&thread).and_then(Option::as_deref), thread)
    }

    pub fn thread_ids(&self) -> impl Iterator<Item = u64> {
        self.threads.keys().copied()
    }
}
