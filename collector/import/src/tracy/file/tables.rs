//! The strings and source locations that the rest of a capture refers to.

use super::blocks::{Blocks, Step};
use crate::tracy::output::{ZoneSource, thread_track};
use memlens_rows::Text;
use rustc_hash::FxHashMap;

/// What an entry of a table takes, roughly.
pub(super) const ENTRY_BYTES: u64 = 32;

/// A string, by its index or by its address in the program.
#[derive(Clone, Copy)]
pub(super) struct StringRef {
    value: u64,
    flags: u64,
}

impl StringRef {
    pub fn read(data: &mut Blocks) -> Step<Self> {
        Ok(Self { value: data.u64()?, flags: data.uint::<1>()? })
    }
}

#[derive(Default)]
pub(super) struct NameTables {
    strings: Vec<Text>,
    by_address: FxHashMap<u64, Text>,
    thread_names: FxHashMap<u64, Text>,
    /// By the short numbers that events use for threads.
    tracks: Vec<Text>,
    fixed_places: Vec<ZoneSource>,
    /// Made at run time, and numbered down from -1.
    dynamic_places: Vec<ZoneSource>,
}

impl NameTables {
    pub fn read(&mut self, data: &mut Blocks) -> Step {
        let mut by_pointer = FxHashMap::default();
        for _ in 0..data.u64()? {
            data.keep(2 * ENTRY_BYTES)?;
            by_pointer.insert(data.u64()?, self.strings.len());
            self.strings.push(data.text()?.into());
        }
        for names in [&mut self.by_address, &mut self.thread_names] {
            for _ in 0..data.u64()? {
                data.keep(ENTRY_BYTES)?;
                let (key, pointer) = (data.u64()?, data.u64()?);
                names.extend(by_pointer.get(&pointer).map(|&at| (key, self.strings[at].clone())));
            }
        }
        // The names of other processes' threads.
        data.skip_list(24)?;
        for _ in 0..data.u64()? {
            data.keep(8 * ENTRY_BYTES)?;
            self.tracks.push(self.track(data.u64()?));
        }
        data.skip_list(8)?;

        let mut by_address = FxHashMap::default();
        for _ in 0..data.u64()? {
            by_address.insert(data.u64()?, self.read_place(data)?);
        }
        let unknown = ZoneSource::named(None);
        for _ in 0..data.u64()? {
            data.keep(2 * ENTRY_BYTES)?;
            self.fixed_places.push(by_address.get(&data.u64()?).unwrap_or(&unknown).clone());
        }
        for _ in 0..data.u64()? {
            self.dynamic_places.push(self.read_place(data)?);
        }
        // How many CPU and GPU zones each location has.
        data.skip_list(10)?;
        data.skip_list(10).map(drop)
    }

    fn read_place(&self, data: &mut Blocks) -> Step<ZoneSource> {
        data.keep(4 * ENTRY_BYTES)?;
        let mut text = || StringRef::read(data).map(|reference| self.text(reference));
        let (name, function, file) = (text()?, text()?, text()?);
        let line = data.uint::<4>()? as u32;
        data.skip(4).map(|()| ZoneSource::new(name, function, file, line))
    }

    pub fn text(&self, StringRef { value, flags }: StringRef) -> Option<Text> {
        match flags & 3 {
            2 => self.at_address(value),
            3 => self.strings.get(usize::try_from(value).ok()?).cloned(),
            _ => None,
        }
    }

    pub fn at_address(&self, address: u64) -> Option<Text> {
        self.by_address.get(&address).cloned()
    }

    /// By its index plus one; 0 is none.
    pub fn numbered(&self, number: u64) -> Option<&Text> {
        self.strings.get(number.checked_sub(1)? as usize)
    }

    pub fn track(&self, thread: u64) -> Text {
        thread_track(self.thread_names.get(&thread).map(|name| &**name), thread)
    }

    pub fn short_track(&self, number: u64) -> Option<Text> {
        self.tracks.get(number as usize).cloned()
    }

    #[inline]
    pub fn place(&self, number: u64) -> ZoneSource {
        let found = match number as i16 {
            fixed @ 0.. => self.fixed_places.get(fixed as usize),
            dynamic => self.dynamic_places.get(!dynamic as usize),
        };
        found.cloned().unwrap_or_else(|| ZoneSource::named(None))
    }
}
