//! Runs a case of a program natively and under the tracer. `programs/tracer/cases.h` is the other half.

use crate::expectations::Expectations;
use memlens_tests::Sandbox;
use std::collections::BTreeMap;
use std::sync::Mutex;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    Default,
    /// The default mode, switching into bursts and back all the time.
    Dense,
    Exact,
    /// With frequent detours. Its counts are estimates, so only behaviour is checked.
    Light,
}

pub const EVERY_MODE: [Mode; 4] = [Mode::Default, Mode::Dense, Mode::Exact, Mode::Light];

impl Mode {
    pub fn options(self) -> &'static [&'static str] {
        match self {
            Self::Default => &[],
            Self::Dense => &["--period", "3000", "--burst", "300"],
            Self::Exact => &["--exact"],
            Self::Light => &["--light", "--clock", "time", "--period", "1000"],
        }
    }
}

/// A test for each case of a program, by the case's name, with its exit status if that is not 0.
macro_rules! cases {
    ($source:literal in $modes:expr; $($name:ident $(=> $status:expr)?),+ $(,)?) => {$(
        #[test]
        fn $name() {
            $crate::case::check_case($source, stringify!($name), [$($status,)? 0][0], &$modes);
        }
    )+};
}

/// A program has many cases, and compiling it takes as long as recording one.
fn compile_once(sandbox: &Sandbox, source: &'static str) -> String {
    static BINARIES: Mutex<BTreeMap<&str, (String, Vec<u8>)>> = Mutex::new(BTreeMap::new());
    let known = BINARIES.lock().unwrap().get(source).cloned();
    if let Some((name, bytes)) = known {
        return sandbox.write_executable(&name, bytes);
    }
    let path = sandbox.compile(source, &[]);
    let name = path.rsplit('/').next().unwrap().into();
    BINARIES.lock().unwrap().insert(source, (name, std::fs::read(&path).unwrap()));
    path
}

pub fn check_case(source: &'static str, case: &str, status: i32, modes: &[Mode]) {
    let sandbox = Sandbox::new();
    let program = compile_once(&sandbox, source);
    check(&sandbox, &[&program, case], status, modes);
}

/// In each mode, the command behaves as it does alone and meets the expectations that it states.
pub fn check(sandbox: &Sandbox, command: &[&str], status: i32, modes: &[Mode]) {
    let native = sandbox.run(command).exits(status);
    // Taking them also proves that the program states some.
    Expectations::take(sandbox);
    let all = std::env::var("MEMLENS_ALL_MODES").is_ok_and(|value| value == "1");
    for &mode in if all { &EVERY_MODE } else { modes } {
        let recorded = sandbox.record(mode.options(), command).exits(status);
        assert!(
            recorded.stdout == native.stdout && recorded.stderr.contains(&native.stderr),
            "the runs differ\n=== native: {native}\n=== recorded: {recorded}"
        );
        let expectations = Expectations::take(sandbox);
        if mode != Mode::Light {
            expectations.check(sandbox, &recorded);
        }
    }
}
