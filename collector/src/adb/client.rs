//! Runs the `adb` program: chooses a device, pushes files, and starts shells.

use super::error::AdbError;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::thread::JoinHandle;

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
    if !word.is_empty() && word.chars().all(is_plain) {
        word.into()
    } else {
        format!("'{}'", word.replace('\'', r"'\''"))
    }
}

/// Standard output, or what adb had to say about its failure.
fn output(command: &mut Command) -> Result<String, AdbError> {
    let output = command.stdin(Stdio::null()).output().map_err(|cause| match cause.kind() {
        std::io::ErrorKind::NotFound => AdbError::NotInstalled,
        _ => AdbError::Run(cause),
    })?;
    let [said, complained] =
        [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    let failure =
        || AdbError::Failed(format!("{}\n{}", said.trim(), complained.trim()).trim().into());
    output.status.success().then(|| said.to_string()).ok_or_else(failure)
}

/// From the output of `adb devices`.
fn choose(listing: &str, wanted: Option<&str>) -> Result<String, AdbError> {
    let devices: Vec<_> =
        listing.lines().filter_map(|line| line.trim_end().split_once('\t')).collect();
    let names: Vec<_> =
        devices.iter().map(|(serial, state)| format!("{serial} ({state})")).collect();
    let connected = names.join(", ");
    let (serial, state) = match (wanted, &devices[..]) {
        (_, []) => return Err(AdbError::NoDevice),
        (None, [only]) => *only,
        (None, _) => return Err(AdbError::SeveralDevices(connected)),
        (Some(wanted), all) => *(all.iter().find(|(serial, _)| *serial == wanted))
            .ok_or(AdbError::UnknownSerial { wanted: wanted.into(), connected })?,
    };
    match state {
        "device" => Ok(serial.into()),
        "unauthorized" | "authorizing" => Err(AdbError::Unauthorized(serial.into())),
        _ if state.starts_with("no permissions") => Err(AdbError::NoPermission(serial.into())),
        _ => Err(AdbError::NotReady { serial: serial.into(), state: state.into() }),
    }
}

impl Adb {
    pub fn connect(serial: Option<String>) -> Result<Self, AdbError> {
        let variable = |name: &str| std::env::var(name).ok().filter(|value| !value.is_empty());
        let in_sdk = variable("ANDROID_HOME").map(|sdk| Path::new(&sdk).join("platform-tools/adb"));
        let list = |program: PathBuf| {
            Ok::<_, AdbError>((output(Command::new(&program).arg("devices"))?, program))
        };
        let (listing, program) = list("adb".into())
            .or_else(|failure| in_sdk.filter(|path| path.is_file()).map_or(Err(failure), list))?;
        let wanted = serial.or_else(|| variable("ANDROID_SERIAL"));
        Ok(Self { program, serial: choose(&listing, wanted.as_deref())? })
    }

    fn command(&self) -> Command {
        let mut command = Command::new(&self.program);
        command.args(["-s", &self.serial]);
        command
    }

    pub fn push(&self, path: &Path, directory: &str) -> Result<(), AdbError> {
        let pushed = output(self.command().arg("push").arg(path).arg(format!("{directory}/")));
        pushed.map(drop).map_err(|cause| AdbError::Push(path.into(), cause.into()))
    }

    /// Runs `script` in a shell on the device, with pipes for its output.
    pub fn shell(
        &self,
        flags: &[&str],
        script: &str,
        input: Stdio,
    ) -> Result<Connection, AdbError> {
        let mut command = self.command();
        command.arg("shell").args(flags).arg(script);
        // Ctrl-C is for the program on the device, and must not cut the connection.
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(&mut command, 0);
        let child = command.stdin(input).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
        child.map(Connection).map_err(AdbError::Run)
    }
}

pub fn spawn<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<JoinHandle<T>, AdbError> {
    let thread = std::thread::Builder::new().name("adb".into()).spawn(work);
    thread.map_err(AdbError::Thread)
}
