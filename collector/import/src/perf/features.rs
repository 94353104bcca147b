//! What a recording says about itself: in sections after its data, or in records of a pipe.

use super::state::RecordingState;
use crate::{Result, Rows};
use memlens_os::perf::{Fields, header};
use memlens_rows::{Batch, CLOCK_METRIC, Metric};

const BUILD_IDS: u64 = 2;
const PROCESSOR: u64 = 8;
const PROCESSOR_ID: u64 = 9;
const COMMAND: u64 = 11;
const EVENT_NAMES: u64 = 12;
/// The samples are in files beside this one.
pub const FOLDER: u64 = 24;
pub const WANTED: [u64; 5] = [BUILD_IDS, PROCESSOR, PROCESSOR_ID, COMMAND, EVENT_NAMES];

const HAS_ID_LENGTH: u16 = 1 << 15;
const NAME_UPDATE: u64 = 2;
const MAX_WORDS: u32 = 4096;
const PLAUSIBLE_GHZ: std::ops::Range<f64> = 0.1..100.0;

impl RecordingState {
    /// Nothing here is essential, so what is damaged is left out.
    pub fn feature(&mut self, id: u64, mut fields: Fields<'_>, rows: &mut Rows<'_>) -> Result<()> {
        match id {
            BUILD_IDS => {
                while let Some((.., size @ 1..)) = header(fields.0)
                    && let Some(record) = fields.bytes(size as u64)
                {
                    self.build_id(record)?;
                }
            }
            PROCESSOR => {
                if let Some(value) = fields.counted_text().and_then(|name| clock_ghz(&name)) {
                    let clock =
                        Metric { name: CLOCK_METRIC.into(), value, unit: Some("GHz".into()) };
                    rows.analyze_only(Batch::Metrics(&[clock]))?;
                }
            }
            PROCESSOR_ID => {
                self.aux.is_arm_core = is_arm_core(&fields.counted_text().unwrap_or_default())
            }
            COMMAND => {
                let count = fields.u32().unwrap_or(0).min(MAX_WORDS);
                let mut words: Vec<_> = (0..count).map_while(|_| fields.counted_text()).collect();
                words.drain(..words.iter().position(|word| word == "--").map_or(0, |at| at + 1));
                if !words.is_empty() {
                    rows.info.command = words;
                }
            }
            EVENT_NAMES => _ = self.event_names(fields),
            _ => {}
        }
        Ok(())
    }

    pub fn build_id(&mut self, record: &[u8]) -> Result<()> {
        let (Some((_, flags, _)), Some((head, path))) =
            (header(record), record.split_at_checked(36))
        else {
            return Ok(());
        };
        let length = if flags & HAS_ID_LENGTH != 0 { head[32].min(20) } else { 20 };
        let module = self.profile.code.module(&Fields(path).text())?;
        self.profile.code.binaries.set_build_id(module, &head[12..][..length.into()]);
        Ok(())
    }

    fn event_names(&mut self, mut fields: Fields<'_>) -> Option<()> {
        let (count, attr_bytes) = (fields.u32()?, fields.u32()?);
        for event in self.events.list.iter_mut().take(count as usize) {
            fields.bytes(attr_bytes.into())?;
            let ids = fields.u32()?;
            event.name = Some(fields.counted_text()?).filter(|name| !name.is_empty());
            fields.words(ids.into())?;
        }
        Some(())
    }

    pub fn update_event(&mut self, mut fields: Fields<'_>) -> Option<()> {
        let (what, event) = (fields.u64()?, self.events.with_id(fields.u64()?)?);
        (what == NAME_UPDATE).then(|| self.events.list[event].name = Some(fields.text()))
    }
}

/// Of `Intel(R) Xeon(R) CPU E5-2650 v2 @ 2.60GHz`.
fn clock_ghz(processor: &str) -> Option<f64> {
    let ghz = processor.rsplit_once('@')?.1.trim().strip_suffix("GHz")?;
    ghz.parse().ok().filter(|ghz| PLAUSIBLE_GHZ.contains(ghz))
}

/// Whether the text of the `MIDR_EL1` register names Arm itself as the core's designer.
pub fn is_arm_core(id: &str) -> bool {
    crate::text::hex(id.trim()).is_some_and(|id| id >> 24 & 0xff == 0x41)
}
