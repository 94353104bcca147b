//! What cannot be recorded gets one clear message, and leaves no run.

use memlens_tests::host::processes_in;
use memlens_tests::{Output, Sandbox, eventually, memlens_binary};

/// The message must hold each of `phrases`, in any letter case.
pub fn assert_refused(sandbox: &Sandbox, output: Output, phrases: &[&str]) {
    let output = output.exits(1);
    let message = output.stderr.to_lowercase();
    for phrase in phrases {
        assert!(message.contains(phrase), "expected `{phrase}` from {output}");
    }
    assert!(output.stdout.is_empty() && message.lines().count() <= 4, "{output}");
    assert!(!message.contains("panicked"), "{output}");
    let runs = sandbox.memlens(&["runs", "--format", "csv"]);
    assert!(runs.stdout.lines().count() <= 1, "a run was left: {runs}");
    eventually("no process is left", || processes_in(sandbox).is_empty());
}

/// The smallest 32-bit x86 program, which exits with 3. Making it by hand needs no 32-bit toolchain.
pub fn i386_program() -> Vec<u8> {
    const BASE: u32 = 0x0804_8000;
    // mov $1, %eax; mov $3, %ebx; int $0x80
    const CODE: &[u8] = b"\xb8\x01\0\0\0\xbb\x03\0\0\0\xcd\x80";
    let (headers, size) = (52 + 32, 52 + 32 + CODE.len() as u32);
    let mut file = b"\x7fELF\x01\x01\x01\0\0\0\0\0\0\0\0\0".to_vec();
    file.extend([libc::ET_EXEC, libc::EM_386].map(u16::to_le_bytes).concat());
    file.extend([1, BASE + headers, 52, 0, 0].map(u32::to_le_bytes).concat());
    file.extend([52, 32, 1, 0, 0, 0].map(u16::to_le_bytes).concat());
    let flags = libc::PF_R | libc::PF_X;
    let segment = [libc::PT_LOAD, 0, BASE, BASE, size, size, flags, 4096];
    file.extend(segment.map(u32::to_le_bytes).concat());
    file.extend(CODE);
    file
}

#[test]
fn a_missing_command() {
    let sandbox = Sandbox::new();
    for command in ["no-such-command", "./no-such-file"] {
        assert_refused(&sandbox, sandbox.record(&[], &[command]), &[command]);
    }
}

#[test]
fn a_file_that_is_not_executable() {
    let sandbox = Sandbox::new();
    sandbox.write("notes", "text");
    assert_refused(&sandbox, sandbox.record(&[], &["./notes"]), &["notes", "execut"]);
}

#[test]
fn a_script_with_a_missing_interpreter() {
    let sandbox = Sandbox::new();
    sandbox.write_executable("script", "#!/no/such/shell\n");
    assert_refused(&sandbox, sandbox.record(&[], &["./script"]), &["script", "interpreter"]);
}

#[test]
fn a_32_bit_binary() {
    let sandbox = Sandbox::new();
    sandbox.write_executable("old", i386_program());
    assert_refused(&sandbox, sandbox.record(&[], &["./old"]), &["32-bit", "64"]);
}

#[test]
fn a_binary_for_another_processor() {
    const E_MACHINE: usize = 18;
    let sandbox = Sandbox::new();
    let mut binary = std::fs::read(sandbox.compile("tracer/identity.c", &[])).unwrap();
    binary[E_MACHINE..][..2].copy_from_slice(&libc::EM_AARCH64.to_le_bytes());
    sandbox.write_executable("foreign", binary);
    assert_refused(&sandbox, sandbox.record(&[], &["./foreign"]), &["foreign", "x86-64"]);
}

#[test]
fn ptrace_forbidden() {
    let sandbox = Sandbox::new();
    let (deny, memlens) = (sandbox.compile("tracer/deny.c", &[]), memlens_binary());
    let call = libc::SYS_ptrace.to_string();
    let denied = |arguments: &[&str]| {
        sandbox.run(&[&[&deny, &call, memlens.to_str().unwrap()], arguments].concat())
    };
    // The output would show if the command had run all the same.
    assert_refused(&sandbox, denied(&["record", "--", "echo", "ran"]), &["ptrace"]);
    let (allowed, forbidden) = (sandbox.memlens(&["doctor"]), denied(&["doctor"]));
    assert!(
        forbidden.stdout.contains("ptrace") && forbidden.stdout != allowed.stdout,
        "{forbidden}"
    );
}

#[test]
fn a_process_that_does_not_exist() {
    // One above the kernel's greatest possible id.
    const PID: &str = "4194305";
    let sandbox = Sandbox::new();
    assert_refused(&sandbox, sandbox.memlens(&["record", "--pid", PID]), &[PID]);
}
