//! What an editor gives `memlens record` to make a run again.

use memlens_collector::Target;

/// This process's own arguments after `record`, without the store, which may have moved by then.
pub fn to_repeat(target: &Target) -> Vec<String> {
    let words = std::env::args_os().skip(1).map(|word| word.to_string_lossy().into_owned());
    let command_words = if let Target::Command(command) = target { command.len() } else { 0 };
    without_store(words.collect(), command_words)
}

fn without_store(mut words: Vec<String>, command_words: usize) -> Vec<String> {
    let command = words.split_off(words.len().saturating_sub(command_words));
    while let Some(at) = words.iter().position(|word| word.split('=').next() == Some("--store")) {
        let end = if words[at] == "--store" { at + 2 } else { at + 1 };
        words.drain(at..end.min(words.len()));
    }
    match words.split_first() {
        Some((verb, options)) if verb == "record" => [options, &command].concat(),
        _ => Vec::new(),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_the_programs_own_store_option_is_kept() {
        let words = "--store record record --exact --store=b -- app --store c".split(' ');
        let kept = super::without_store(words.map(String::from).collect(), 3);
        assert_eq!(kept.join(" "), "--exact -- app --store c");
    }
}
