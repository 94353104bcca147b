//! Reads a machine that the user describes.

use super::{Machine, Origin};
use serde::Deserialize;
use serde_json::Value;

/// What is wrong with the description of a machine.
#[derive(Debug, thiserror::Error)]
pub enum DescriptionError {
    #[error("it is not JSON: {0}")]
    NotJson(serde_json::Error),
    #[error(transparent)]
    Shape(#[from] serde_json::Error),
    #[error("`{name}` is none of {}", known.join(", "))]
    UnknownName { name: String, known: Vec<String> },
    #[error("{name} must be {kind}")]
    WrongKind { name: String, kind: &'static str },
    #[error("{name} is {value}, and must be from {least} to {most}")]
    OutOfRange { name: String, value: f64, least: f64, most: f64 },
}

impl Machine {
    /// This machine with the figures that the JSON `text` gives, which may be all or only a few.
    pub fn overlaid(&self, text: &str) -> Result<Self, DescriptionError> {
        let given = serde_json::from_str(text.trim_start_matches('\u{feff}'));
        let base = Self { origin: Origin::Typical, processor: String::new(), ..self.clone() };
        let mut all = serde_json::to_value(base)?;
        overlay(&mut all, given.map_err(DescriptionError::NotJson)?, "the file")?;
        let machine: Self = serde_json::from_value(all)?;
        machine.check().map(|()| machine)
    }

    /// The machine that a run was priced for.
    pub fn of_run(info: &crate::RunInfo) -> Self {
        Self::deserialize(&info.machine).ok().filter(Self::is_plausible).unwrap_or_default()
    }

    /// Whether the model can work with these figures. A description may come from an edited file.
    pub fn is_plausible(&self) -> bool {
        self.check().is_ok()
    }

    /// Fails at the first figure that the model cannot work with.
    fn check(&self) -> Result<(), DescriptionError> {
        const TIME: (f64, f64) = (0.001, 1e6);
        let mut figures = vec![
            ("cycle_ns".into(), self.cycle_ns, TIME),
            ("memory_latency_ns".into(), self.memory_latency_ns, TIME),
            ("memory_stream_ns".into(), self.memory_stream_ns, TIME),
            ("near_walk_ns".into(), self.near_walk_ns, TIME),
            ("far_walk_ns".into(), self.far_walk_ns, TIME),
            ("fault_ns".into(), self.fault_ns, TIME),
            ("parallel_misses".into(), self.parallel_misses.into(), (1.0, 256.0)),
            ("window".into(), self.window.into(), (8.0, 4096.0)),
            ("tlb_entries".into(), self.tlb_entries.into(), (8.0, 65_536.0)),
            ("page_bytes".into(), self.page_bytes as f64, (4096.0, f64::from(1 << 30))),
        ];
        for (name, cache) in [("l1", self.l1), ("l2", self.l2), ("llc", self.llc)] {
            figures.extend([
                (format!("{name}.bytes"), cache.bytes as f64, (4096.0, f64::from(1u32 << 31))),
                (format!("{name}.ways"), cache.ways.into(), (1.0, 64.0)),
                (format!("{name}.latency_ns"), cache.latency_ns, TIME),
                (format!("{name}.stream_ns"), cache.stream_ns, TIME),
            ]);
        }
        for (name, value, (least, most)) in figures {
            if !(least..=most).contains(&value) {
                return Err(DescriptionError::OutOfRange { name, value, least, most });
            }
        }
        if !self.page_bytes.is_power_of_two() {
            return Err(must_be("page_bytes", "a power of two"));
        }
        Ok(())
    }
}

fn must_be(name: &str, kind: &'static str) -> DescriptionError {
    DescriptionError::WrongKind { name: name.into(), kind }
}

/// A misspelt name must not pass for a change that makes no difference.
fn overlay(known: &mut Value, given: Value, name: &str) -> Result<(), DescriptionError> {
    match (known, given) {
        (Value::Object(known), Value::Object(given)) => {
            given.into_iter().try_for_each(|(name, value)| match known.get_mut(&name) {
                Some(slot) => overlay(slot, value, &name),
                None => {
                    let known = known.keys().cloned().collect();
                    Err(DescriptionError::UnknownName { name, known })
                }
            })
        }
        (Value::Object(_), _) => Err(must_be(name, "a JSON object")),
        (known, given) if known.is_number() && !given.is_number() => Err(must_be(name, "a number")),
        (known, given) if known.is_u64() => {
            let whole = given.as_f64().filter(|value| value.fract() == 0.0 && *value >= 0.0);
            *known = (whole.ok_or_else(|| must_be(name, "a whole number"))? as u64).into();
            Ok(())
        }
        (known, given) => {
            *known = given;
            Ok(())
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_few_figures_change_only_themselves() {
        let usual = Machine::default();
        let found = usual.overlaid(r#"{"l2": {"bytes": 2e6}, "memory_latency_ns": 250}"#).unwrap();
        let l2 = crate::machine::Cache { bytes: 2_000_000, ..usual.l2 };
        assert_eq!(found, Machine { l2, memory_latency_ns: 250.0, ..usual });
    }

    #[test]
    fn mistakes_are_named() {
        for (text, message) in [
            ("{", "not JSON"),
            ("[]", "must be a JSON object"),
            (r#"{"l3": {}}"#, "`l3` is none of"),
            (r#"{"l1": {"bytes": "32K"}}"#, "bytes must be a number"),
            (r#"{"llc": {"ways": 0}}"#, "llc.ways is 0, and must be from 1 to 64"),
            (r#"{"page_bytes": 5000}"#, "power of two"),
        ] {
            let found = Machine::default().overlaid(text).unwrap_err().to_string();
            assert!(found.contains(message), "{found}");
        }
    }
}
