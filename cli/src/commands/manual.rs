//! `memlens completions` and `memlens man`, both made from the definitions of the options.

use crate::Cli;
use crate::render::Destination;
use anyhow::Result;
use clap::{Command, CommandFactory};
use clap_mangen::Man;
use std::io::{self, Write};

#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  memlens completions bash > ~/.local/share/bash-completion/completions/memlens
  memlens completions fish > ~/.config/fish/completions/memlens.fish")]
pub struct CompletionsArgs {
    shell: clap_complete::Shell,
    #[command(flatten)]
    destination: Destination,
}

#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  memlens man | man -l -")]
pub struct ManArgs {
    #[command(flatten)]
    destination: Destination,
}

/// The options without the hidden commands, which clap's completion scripts would offer.
fn documented() -> Command {
    let all = Cli::command();
    Command::new("memlens")
        .version(env!("CARGO_PKG_VERSION"))
        .about(all.get_about().cloned().unwrap_or_default())
        .args(all.get_arguments())
        .subcommands(all.get_subcommands().filter(|command| !command.is_hide_set()))
        .subcommand_required(true)
}

pub fn completions(args: CompletionsArgs) -> Result<()> {
    // The generator panics if its writer fails, as a closed pipe does.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut documented(), "memlens", &mut script);
    args.destination.write(&script)
}

const CLOSING: &str = r#".SH ENVIRONMENT
.TP
\fBMEMLENS_STORE\fR
Where runs are kept, if not in the nearest \fI.memlens\fR.
.TP
\fBMEMLENS_CALIBRATE\fR
0 keeps the first recording from measuring the machine.
.TP
\fBNO_COLOR\fR
Turns colour off.
.SH "EXIT STATUS"
\fBrecord\fR and \fBprefetch\fR exit with their program's status, or 128 + the signal that ended it.
Other failures exit 1, and wrong usage exits 2.
"#;

/// One page, with a section for each command.
pub fn man(args: ManArgs) -> Result<()> {
    let mut root = documented().disable_help_subcommand(true);
    root.build();
    let (top, mut page) = (Man::new(root.clone()), Vec::new());
    top.render_title(&mut page)?;
    top.render_name_section(&mut page)?;
    top.render_synopsis_section(&mut page)?;
    top.render_description_section(&mut page)?;
    top.render_options_section(&mut page)?;
    root.get_subcommands().try_for_each(|command| section(command, &mut page))?;
    page.extend(CLOSING.as_bytes());
    args.destination.write(&page)
}

fn section(command: &Command, page: &mut Vec<u8>) -> io::Result<()> {
    // The top of the page has the options that all commands share.
    let is_shared = |option: &clap::Arg| option.is_global_set() || option.get_id() == "help";
    let own = command.clone().mut_args(|it| if is_shared(&it) { it.hide(true) } else { it });
    let (man, mut body) = (Man::new(own), Vec::new());
    man.render_description_section(&mut body)?;
    body.extend(b".PP\n");
    man.render_synopsis_section(&mut body)?;
    man.render_options_section(&mut body)?;

    writeln!(page, ".SH \"{}\"", command.get_bin_name().unwrap_or_default().to_uppercase())?;
    let body = String::from_utf8_lossy(&body);
    // Each part comes with a heading, and with the definition of an apostrophe.
    let is_preamble = |line: &&str| [".SH", ".ie", ".el"].iter().any(|mark| line.starts_with(mark));
    body.lines().filter(|line| !is_preamble(line)).try_for_each(|line| writeln!(page, "{line}"))?;
    if let Some(examples) = command.get_after_help() {
        let text = examples.to_string().replace('\\', "\\e").replace('-', "\\-");
        writeln!(page, ".PP\n.nf\n{}\n.fi", text.replace('\'', "\\(aq"))?;
    }
    command.get_subcommands().try_for_each(|command| section(command, page))
}
