//! Writes `perf.data` files of hardware that is not at hand, from the layouts in
//! `linux/perf_event.h` and perf's `perf.data-file-format.txt`.

/// IP, TID, TIME and CPU, which every event here has.
const USUAL_FIELDS: u64 = 0x87;
const ATTR_BYTES: u64 = 128;

/// A recording of one event, in which thread 7 of process 7 runs on processor 0.
pub struct PerfFile {
    attr: Vec<u8>,
    pub records: Vec<u8>,
}

pub fn words(words: &[u64]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}

fn padded(text: &str) -> Vec<u8> {
    let mut bytes = text.as_bytes().to_vec();
    bytes.resize((text.len() + 1).next_multiple_of(8), 0);
    bytes
}

impl PerfFile {
    pub const TASK: u64 = 7 << 32 | 7;
    pub const ADDR: u64 = 1 << 3;
    pub const RAW: u64 = 1 << 10;
    pub const WEIGHT_AND_SOURCE: u64 = 3 << 14;

    pub fn new(pmu: u64, config: u64, period: u64, more_fields: u64) -> Self {
        let (precise, has_trailers) = (2 << 15, 1 << 18);
        let fields = USUAL_FIELDS | more_fields;
        let mut attr =
            words(&[ATTR_BYTES << 32 | pmu, config, period, fields, 0, precise | has_trailers]);
        attr.resize(ATTR_BYTES as usize, 0);
        let mut file = Self { attr, records: Vec::new() };
        file.notice(3, 1, &[words(&[Self::TASK]), padded("app")].concat());
        file
    }

    /// Sets `config1` and `config2`.
    pub fn configured(mut self, more: [u64; 2]) -> Self {
        self.attr[56..72].copy_from_slice(&words(&more));
        self
    }

    pub fn record(&mut self, kind: u32, body: &[u8]) {
        let in_user_code = if kind < 64 { 2 << 32 } else { 0 };
        self.records
            .extend(words(&[(body.len() as u64 + 8) << 48 | in_user_code | u64::from(kind)]));
        self.records.extend(body);
    }

    /// A record of the kernel's that is no sample.
    pub fn notice(&mut self, kind: u32, time: u64, body: &[u8]) {
        self.record(kind, &[body, &words(&[Self::TASK, time, 0])].concat());
    }

    pub fn map(&mut self, time: u64, start: u64, length: u64, path: &str) {
        self.notice(1, time, &[words(&[Self::TASK, start, length, 0]), padded(path)].concat());
    }

    /// `rest` holds the fields that follow the processor's number.
    pub fn sample(&mut self, ip: u64, time: u64, addr: Option<u64>, rest: &[u8]) {
        let fields: Vec<_> = [ip, Self::TASK, time].into_iter().chain(addr).chain([0]).collect();
        self.record(9, &[&words(&fields), rest].concat());
    }

    /// A piece of a hardware trace.
    pub fn trace(&mut self, offset: u64, bytes: &[u8]) {
        let size = bytes.len().next_multiple_of(8);
        self.record(71, &words(&[size as u64, offset, 0, 7 << 32, 0]));
        self.records.extend(bytes.iter().chain(&[0; 8]).take(size));
    }

    /// What comes before so many bytes of records.
    pub fn header(&self, record_bytes: u64) -> Vec<u8> {
        let entry = ATTR_BYTES + 16;
        let sections = [104, entry, 104, entry, 104 + entry, record_bytes, 0, 0, 0, 0, 0, 0];
        [b"PERFILE2", &words(&sections)[..], &self.attr, &[0; 16]].concat()
    }

    pub fn bytes(&self) -> Vec<u8> {
        [&self.header(self.records.len() as u64)[..], &self.records].concat()
    }
}
