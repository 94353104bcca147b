//! Runs the `adb` program: chooses a device, pushes files, and starts shells.

use super::DeviceOptions;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

#[derive(Debug, Clone)]
pub struct Adb {
    program: PathBuf,
    pub serial: String,
}

/// A connection, which ends when this is dropped.
pub struct Connection(pub Child);

impl Drop for Connection {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// Makes the device's shell read `word` back as it is.
pub fn quote(word: &str) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "_-+.,:/@".contains(c);
    match !word.is_empty() && word.chars().all(is_plain) {
        true => word.into(),
        false => format!("'{}'", word.replace('\'', r"'\''")),
    }
}

/// Standard output, or what adb had to say about its failure.
fn output(command: &mut Command) -> Result<String, String> {
    let output = command.stdin(Stdio::null()).output().map_err(|cause| match cause.kind() {
        std::io::ErrorKind::NotFound => {
            "`adb` is not in PATH. Install it: the package `adb`, or Android's platform tools."
                .into()
        }
        _ => format!("cannot run adb: {cause}"),
    })?;
    let [said, complained] =
        [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    match output.status.success() {
        true => Ok(said.into()),
        false => Err(format!("{}\n{}", said.trim(), complained.trim()).trim().into()),
    }
}

/// From the output of `adb devices`.
fn choose(listing: &str, wanted: Option<&str>) -> Result<String, String> {
    let devices: Vec<_> =
        listing.lines().filter_map(|line| line.trim_end().split_once('\t')).collect();
    let names = || {
        devices
            .iter()
            .map(|(serial, state)| format!("{serial} ({state})"))
            .collect::<Vec<_>>()
            .join(", ")
    };
    let (serial, state) = match (wanted, &devices[..]) {
        (_, []) => return Err("no Android device is connected. Plug one in and turn on USB debugging; `adb devices` must list it.".into()),
        (None, [only]) => *only,
        (None, _) => return Err(format!("more than one device is connected: {}. Choose one with --serial.", names())),
        (Some(wanted), all) => *(all.iter().find(|(serial, _)| *serial == wanted))
            .ok_or_else(|| format!("no device has the serial {wanted}. Connected: {}.", names()))?,
    };
    match state {
        "device" => Ok(serial.into()),
        "unauthorized" | "authorizing" => Err(format!(
            "device {serial} is unauthorized. Unlock it, and allow USB debugging from this computer."
        )),
        _ if state.starts_with("no permissions") => Err(format!(
            "this user may not open device {serial}. Join the group `plugdev`, or add a udev rule."
        )),
        _ => Err(format!("device {serial} is {state}. Let it boot, or reconnect it.")),
    }
}

impl Adb {
    pub fn connect(options: &DeviceOptions) -> Result<Self, String> {
        let variable = |name: &str| std::env::var(name).ok().filter(|value| !value.is_empty());
        let in_sdk = variable("ANDROID_HOME").map(|sdk| Path::new(&sdk).join("platform-tools/adb"));
        let list = |program: PathBuf| {
            Ok::<_, String>((output(Command::new(&program).arg("devices"))?, program))
        };
        let (listing, program) = list("adb".into())
            .or_else(|failure| in_sdk.filter(|path| path.is_file()).map_or(Err(failure), list))?;
        let wanted = options.serial.clone().or_else(|| variable("ANDROID_SERIAL"));
        Ok(Self { program, serial: choose(&listing, wanted.as_deref())? })
    }

    fn command(&self) -> Command {
        let mut command = Command::new(&self.program);
        command.args(["-s", &self.serial]);
        command
    }

    pub fn push(&self, path: &Path, directory: &str) -> Result<(), String> {
        let pushed = output(self.command().arg("push").arg(path).arg(format!("{directory}/")));
        pushed.map(drop).map_err(|cause| format!("cannot push {}: {cause}", path.display()))
    }

    /// Runs `script` in a shell on the device, with pipes for its output.
    pub fn shell(&self, flags: &[&str], script: &str, input: Stdio) -> Result<Connection, String> {
        let mut command = self.command();
        command.arg("shell").args(flags).arg(script);
        // Ctrl-C is for the program on the device, and must not cut the connection.
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(&mut command, 0);
        let child = command.stdin(input).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
        child.map(Connection).map_err(|cause| format!("cannot run adb: {cause}"))
    }
}
