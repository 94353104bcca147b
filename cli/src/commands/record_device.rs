//! `memlens record --adb`

use crate::render::tell;
use crate::status_line::StatusLine;
use anyhow::Result;
use memlens_collector::adb::{self, DeviceOptions};
use memlens_collector::{RecordOptions, Target};
use memlens_os::signals::{Caught, INTERRUPT, TERMINATE};
use memlens_store::{RunWriter, Store};
use std::path::PathBuf;
use std::process::ExitCode;

/// What a device cannot do.
const LOCAL_ONLY: [&str; 16] = [
    "tracy",
    "pid",
    "exact",
    "light",
    "period",
    "burst",
    "clock",
    "functions",
    "delay",
    "duration",
    "io",
    "cold",
    "memory",
    "providers",
    "phase_functions",
    "op_functions",
];

#[derive(Debug, clap::Args)]
#[group(skip)]
#[command(next_help_heading = "Android")]
pub struct Args {
    /// Run the command on an Android device, and sample the device as --system does
    #[arg(long, group = "sampled", conflicts_with_all = LOCAL_ONLY)]
    pub adb: bool,
    /// The command, for the device's shell
    #[arg(
        long,
        value_name = "COMMAND",
        group = "target",
        requires = "adb",
        allow_hyphen_values = true
    )]
    cmd: Option<String>,
    /// Which device [default: $ANDROID_SERIAL, or the only one]
    #[arg(long, value_name = "S", requires = "adb")]
    serial: Option<String>,
    /// Copy this file or directory to the device first, and make it executable; repeatable
    #[arg(long = "push", value_name = "PATH", requires = "adb")]
    pushes: Vec<PathBuf>,
    /// Where pushed files go, and where the command runs [default: /data/local/tmp]
    #[arg(long, value_name = "DIR", requires = "adb", value_parser = crate::arguments::absolute_path)]
    device_dir: Option<String>,
}

/// Fails, after saving the run, if the device was lost.
pub fn run(
    args: Args,
    options: RecordOptions,
    name: Option<String>,
    store: &Store,
) -> Result<ExitCode> {
    let words = match &options.target {
        Target::Command(words) => {
            words.iter().map(|word| adb::quote(&word.to_string_lossy())).collect()
        }
        _ => Vec::new(),
    };
    let device = DeviceOptions {
        serial: args.serial,
        pushes: args.pushes,
        directory: args.device_dir.unwrap_or("/data/local/tmp".into()),
        command: args.cmd.unwrap_or(words.join(" ")),
        system: options.system.unwrap_or_default(),
        phases: options.phases,
    };
    let (mut writer, mut status) = (RunWriter::create(store)?, StatusLine::new());
    let stop = Caught::new(&[INTERRUPT, TERMINATE]);
    let mut show = |progress: &memlens_collector::Progress| {
        status.show(&format!(
            "memlens: recording for {} s · Ctrl-C stops and saves",
            progress.elapsed.as_secs()
        ));
    };
    let mut recording = adb::record(&device, &mut writer, &mut show, &|| stop.take())?;
    recording.info.name = name;
    recording.info.is_recording = true;
    let run = writer.finish_and_leak(recording.info)?;
    drop(status);
    recording.warnings.iter().for_each(|warning| tell(warning));
    tell(&format!("run {}: `memlens report` shows its phases, results and readings", run.id));
    Ok(ExitCode::from(run.info.exit_code.map_or(1, |code| code as u8)))
}
