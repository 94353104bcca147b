//! A run's description as others may see it. Arguments and variables often hold tokens.

use super::RunInfo;

impl RunInfo {
    /// Of the command, only the program is left.
    pub fn without_arguments(&self) -> Self {
        let mut info = self.clone();
        let is_launched =
            !self.command.is_empty() && self.record_arguments.ends_with(&self.command);
        let line = self.command.join(" ");
        let program = if is_launched {
            launched_program(&self.command)
        } else if self.is_attached() {
            // A process's own title may hold its arguments in the first word.
            line.split_whitespace().next()
        } else {
            program_in(&line)
        };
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

/// The program of a command line as another tool gives it. `None` if what looks like an assignment
/// may be the program's path, or may not end where its word does.
pub fn program_in(line: &str) -> Option<&str> {
    let is_ambiguous = |word: &str| word.contains(['/', '\'', '"', '\\', '$', '`', ';', '&', '|']);
    let first = line.split_whitespace().find(|word| !is_assignment(word) || is_ambiguous(word))?;
    (!is_assignment(first)).then_some(first)
}

fn is_assignment(word: &str) -> bool {
    word.split_once('=').is_some_and(|(name, _)| {
        name.starts_with(|c: char| !c.is_ascii_digit())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
    })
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
            ("./opt=3/a|secret", false, "./opt=3/a"),
            ("opt=3/a|secret", false, ""),
            ("KEY=a;app|secret", false, ""),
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

    #[test]
    fn an_attached_process_is_named_by_its_first_word() {
        for command in [&["opt=3/a", "secret"][..], &["opt=3/a secret"]] {
            let info = RunInfo {
                command: command.iter().map(|&word| word.into()).collect(),
                record_arguments: vec!["--pid=7".into()],
                ..RunInfo::default()
            };
            assert_eq!(info.without_arguments().command, ["opt=3/a"]);
        }
    }
}
