//! A run's description as others may see it. Arguments and variables often hold tokens.

use super::RunInfo;

impl RunInfo {
    /// Of the command, only the program is left.
    pub fn without_arguments(&self) -> Self {
        let mut info = self.clone();
        let is_launched =
            !self.command.is_empty() && self.record_arguments.ends_with(&self.command);
        let line = self.command.join(" ");
        let program = if is_launched { launched_program(&self.command) } else { program_in(&line) };
        info.command = program.into_iter().map(Into::into).collect();
        info.record_arguments = self.record_options().to_vec();
        if is_launched {
            info.record_arguments.extend_from_slice(&info.command);
        }
        if let Some(command) = info.machine.pointer_mut("/llm_rs2/command") {
            *command = program_in(command.as_str().unwrap_or_default()).into();
        }
        info
    }
}

/// These words are exact, so the program behind `env NAME=VALUE` can be told from a value.
fn launched_program(command: &[String]) -> Option<&str> {
    let (first, rest) = command.split_first()?;
    let is_env = first.rsplit('/').next() == Some("env");
    let next = rest.iter().find(|word| word.starts_with('-') || !word.contains('='));
    Some(next.filter(|word| is_env && !word.starts_with('-')).unwrap_or(first))
}

/// The program of a command line as another tool or a process's own title gives it. `None` if a
/// quoted value may reach into what looks like the program.
pub fn program_in(line: &str) -> Option<&str> {
    let is_quoted = |word: &str| word.contains(['\'', '"', '\\', '$', '`']);
    let first = line.split_whitespace().find(|word| !word.contains('=') || is_quoted(word))?;
    (!first.contains('=')).then_some(first)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_program_is_left() {
        for (command, is_launched, program) in [
            ("./my app|--key|secret", true, "./my app"),
            ("/usr/bin/env|KEY=a secret|./app|secret", true, "./app"),
            ("env|-u|secret|./app", true, "env"),
            ("env|--split-string=KEY=secret app|secret", true, "env"),
            ("sh|-c|./app secret", true, "sh"),
            ("server: --key secret", false, "server:"),
            ("KEY=secret|./app|secret", false, "./app"),
            ("KEY='a|secret|b'|./app", false, ""),
            ("env|KEY=a|secret|./app", false, "env"),
        ] {
            let command: Vec<_> = command.split('|').map(String::from).collect();
            let options = ["--exact".to_owned()];
            let launch = is_launched.then(|| [&options[..], &command].concat());
            let info = RunInfo {
                command,
                record_arguments: launch.unwrap_or_default(),
                ..RunInfo::default()
            };
            let shared = info.without_arguments();
            assert_eq!(shared.command.join("|"), program);
            assert_eq!(shared.record_options(), info.record_options());
            assert!(!format!("{shared:?}").contains("secret"), "{shared:?}");
            assert_eq!(shared.without_arguments(), shared);
        }
    }
}
