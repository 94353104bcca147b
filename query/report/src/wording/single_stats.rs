//! The stats that warn, as they read after the number 1.

#[rustfmt::skip]
const SINGULAR: &[(&str, &str)] = &[
    ("accesses_of_unknown_sites", "sampled access left out because its site was never described"),
    ("bad_rows", "row of the imported files that could not be read, and is left out"),
    ("cut_off_files", "imported file that ends inside a record"),
    ("dropped_connections", "Tracy client whose connection ended before it had sent everything"),
    ("operators_left_out", "record of an operator call beyond the limit of a million calls"),
    ("unanswered_names", "name that a Tracy client never gave, for which its address stands"),
    ("accesses_with_unscaled_index", "sampled access has an index that MemGaze recorded without its scale"),
    ("untraced_processes", "process that could not be traced and went on natively, so its accesses are missing"),
    ("detached_processes", "process that outlived the command, so its later accesses are missing"),
    ("disturbed_calls", "system call that a stop by the tracer may have cut short or drawn out"),
    ("native_escapes", "time that a thread reached code that cannot be translated and ran on unrecorded"),
    ("damaged_logs", "address log that the program overwrote"),
    ("functions_not_found", "name given to --function that matches no function"),
    ("lost_timer_samples", "timer sample that the kernel dropped, so times are too low"),
    ("lost_events", "kernel event that found its buffer full, so faults and I/O are too low"),
    ("events_beyond_limit", "event left out because the run had more than can be kept"),
    ("files_probed_late", "program or library whose probes were attached after it had been loaded, so its first spans may be missing"),
    ("modules_changed_before_read", "program or library that was unreadable, or gone or changed before it could be read, so its code has no lines"),
    ("markers_without_time", "marker that arrived late, so its phases have no figures; flush after it, or record with --markers"),
    ("span_ends_without_start", "end of a phase or operator whose start was not seen"),
    ("devices_lost", "device disconnected before the command had ended, so the run is partial"),
    ("killed_by_memory_limit", "process killed because it needed more than --memory"),
    ("lost_samples", "sample that found its buffer or the disk full, so counts are too low"),
    ("throttled_sampling", "time that the kernel paused sampling because it was too frequent, so counts are too low"),
    ("samples_of_selected_accesses", "sample is of an event that picks only some accesses, such as slow ones, so counts and costs are too low"),
    ("samples_of_uncounted_accesses", "sampled access is of an event that counts something else, so loads, misses and cost are unknown"),
    ("trace_collisions", "piece of a hardware trace in which samples came too fast and were dropped, so counts are too low"),
    ("samples_without_period", "sample comes without its period, so it counts as one access or event"),
    ("stacks_not_unwound", "sample holds a copy of the stack, which is not unwound; import its `perf script` text for calling contexts"),
    ("binaries_of_another_build", "file that is not the build that was profiled, so its symbols are not used"),
    ("trace_gaps", "place where a hardware trace overflowed or is damaged, so accesses are missing"),
    ("ptwrites_without_ip", "register value left out because the trace was recorded without fup_on_ptw=1"),
    ("ptwrites_beside_samples", "register value left out because the text has memory samples too"),
    ("accesses_of_unknown_operand", "access has no row in a .binanlys beside the file, so its scale and displacement are missing"),
    ("debug_info_problems", "debug file that is unreadable, damaged, missing or from another build"),
    ("instructions_with_incomplete_debug_info", "instruction whose debug info is damaged or whose .dwo file is missing"),
    ("sources_changed_during_run", "source file changed during the run before it could be read, so the run holds no text of it"),
    ("sources_rebuilt_during_run", "source file edited and built again during the run, which holds its first text, so later builds' lines may not match it"),
    ("sources_newer_than_binary", "source file changed since the build, whose lines may be wrong"),
];

/// What follows the number in a warning. `None` for a stat that does not warn.
pub fn stat_warning(name: &str, value: u64) -> Option<&'static str> {
    let meaning = super::stat_meaning(name).filter(|meaning| meaning.warns && value > 0)?;
    let singular = SINGULAR.iter().find(|stat| value == 1 && stat.0 == name);
    Some(singular.map_or(meaning.text, |stat| stat.1))
}
