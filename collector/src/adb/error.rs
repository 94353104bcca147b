//! Why a run on a device cannot begin.

use std::io;
use std::path::PathBuf;

#[derive(Debug, thiserror::Error)]
pub enum AdbError {
    #[error("`adb` is not in PATH. Install it: the package `adb`, or Android's platform tools.")]
    NotInstalled,
    #[error("cannot run adb: {0}")]
    Run(io::Error),
    /// In adb's own words.
    #[error("{0}")]
    Failed(String),
    #[error("adb has no output")]
    NoOutput,
    #[error(
        "no Android device is connected. Plug one in and turn on USB debugging; `adb devices` must list it."
    )]
    NoDevice,
    #[error("more than one device is connected: {0}. Choose one with --serial.")]
    SeveralDevices(String),
    #[error("no device has the serial {wanted}. Connected: {connected}.")]
    UnknownSerial { wanted: String, connected: String },
    #[error("device {0} is unauthorized. Unlock it, and allow USB debugging from this computer.")]
    Unauthorized(String),
    #[error("this user may not open device {0}. Join the group `plugdev`, or add a udev rule.")]
    NoPermission(String),
    #[error("device {serial} is {state}. Let it boot, or reconnect it.")]
    NotReady { serial: String, state: String },
    #[error("cannot push {0}: {1}")]
    Push(PathBuf, Box<dyn std::error::Error + Send + Sync>),
    #[error("device {0} stopped answering before the run. Reconnect it.")]
    Lost(String),
    #[error(
        "cannot enter {directory} on device {serial}. Give --device-dir a directory that its shell may use."
    )]
    Directory { directory: String, serial: String },
    #[error("cannot start a shell on {serial}: {complaint}")]
    Shell { serial: String, complaint: String },
    #[error("cannot start a thread to read from the device: {0}")]
    Thread(io::Error),
    #[error("interrupted before the command had started")]
    Interrupted,
}
