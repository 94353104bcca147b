//! Cachegrind's cache misses, as an independent check of the model.

use crate::Sandbox;
use std::collections::HashMap;

impl Sandbox {
    /// By function: its data misses in the first and in the last level. `options` are Cachegrind's.
    #[track_caller]
    pub fn cachegrind_misses(
        &self,
        options: &[&str],
        command: &[&str],
    ) -> HashMap<String, [u64; 2]> {
        let tool =
            ["valgrind", "--tool=cachegrind", "--cache-sim=yes", "--cachegrind-out-file=misses"];
        let mut valgrind = self.native_command(&[&tool, options, command].concat());
        crate::Running::start(&mut valgrind)
            .limit(std::time::Duration::from_secs(3600))
            .wait()
            .success();
        let text = std::fs::read_to_string(self.path("misses")).expect("Cachegrind's output");
        let (mut found, mut function, mut events) = (HashMap::<_, [u64; 2]>::new(), "", Vec::new());
        for line in text.lines() {
            if let Some(names) = line.strip_prefix("events:") {
                events = names.split_whitespace().collect();
            } else if let Some(name) = line.strip_prefix("fn=") {
                function = name;
            } else if line.starts_with(|c: char| c.is_ascii_digit()) {
                for (event, count) in events.iter().zip(line.split_whitespace().skip(1)) {
                    if let Some(level) =
                        ["D1m", "DLm"].iter().position(|kind| event.starts_with(kind))
                    {
                        found.entry(function.to_owned()).or_default()[level] +=
                            count.parse::<u64>().expect("a count");
                    }
                }
            }
        }
        found
    }
}
