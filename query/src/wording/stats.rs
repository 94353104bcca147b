//! What each name in the `stats` view means.

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct StatMeaning {
    /// What is counted, as a phrase that can follow the number.
    pub text: &'static str,
    /// Whether a value above zero makes the figures less trustworthy, so that a report should say so.
    pub warns: bool,
}

const WARN: bool = true;
const NOTE: bool = false;

#[rustfmt::skip]
const STATS: &[(&str, bool, &str)] = &[
    ("sites_without_samples", NOTE, "sites that no burst reached, so their misses and cost are unknown"),
    ("accesses_without_samples", NOTE, "accesses made by sites that no burst reached"),
    ("accesses_of_unknown_sites", WARN, "sampled accesses left out because their site was never described"),
    ("bad_rows", WARN, "rows of the imported files that could not be read, and are left out"),
    ("cut_off_files", WARN, "imported files that end inside a record"),
    ("dropped_connections", WARN, "Tracy clients whose connection ended before they had sent everything"),
    ("ends_without_begin", NOTE, "ends of zones whose beginning the trace lacks"),
    ("invalid_readings", NOTE, "readings that the imported file marks as failed, which are left out"),
    ("later_lines_of_zone_texts", NOTE, "lines after the first of a zone's text in a CSV file, which are left out"),
    ("operators_left_out", WARN, "records of operator calls beyond the limit of a million calls"),
    ("skipped_events", NOTE, "imported events of kinds that no view holds"),
    ("unanswered_names", WARN, "names that a Tracy client never gave, for which their addresses stand"),
    ("unended_zones", NOTE, "zones that never ended, so their duration is unknown"),
    ("zones_laid_end_to_end", NOTE, "zones whose file gives an order but no times, so each starts where the last one ended"),
    ("accesses_of_unknown_class", NOTE, "sampled accesses by instructions that no .binanlys lists"),
    ("accesses_with_unscaled_index", WARN, "sampled accesses have an index that MemGaze recorded without its scale, so their strides and footprints are too small"),
    ("traces_of_unknown_period", WARN, "trace has no period in its name (as in app-p100000.trace) or in a memgaze.config, so its counts and footprints are those of the samples alone"),
    ("bursts_left_out_of_analysis", NOTE, "bursts that are stored, but were left out of the model to bound its memory"),
    ("untraced_processes", WARN, "processes that could not be traced and went on natively, so their accesses are missing"),
    ("detached_processes", WARN, "processes that outlived the command, so their later accesses are missing"),
    ("native_escapes", WARN, "times that a thread reached code that cannot be translated and ran on unrecorded"),
    ("unrecorded_rseq_sections", NOTE, "copies of rseq critical sections, whose accesses are not recorded"),
    ("threads_with_unknown_end", NOTE, "threads whose last position was lost, so a few counts may be off by one"),
    ("unlisted_threads", NOTE, "threads that are counted but have no row in `threads`"),
    ("damaged_logs", WARN, "address logs that the program overwrote"),
    ("sites_beyond_exact_limit", WARN, "sites after the first 8 million instructions, whose --exact figures go to other sites"),
    ("functions_not_found", WARN, "names given to --function that match no function"),
    ("unreported_deep_calls", NOTE, "calls of hooked functions left out because 65,536 others were open in their thread"),
    ("unnoted_huge_page_ranges", NOTE, "requests for huge pages beyond the first 4,096, whose memory is modelled on small pages"),
    ("thinned_bursts", NOTE, "bursts dropped evenly to bound the run's size"),
    ("threads_timed_by_interrupts", NOTE, "threads timed by interrupting them, because perf_event was not available"),
    ("lost_timer_samples", WARN, "timer samples that the kernel dropped, so times are too low"),
    ("timer_samples_in_tracer", NOTE, "timer samples left out because they fell in bursts, in the tracer or outside --function"),
    ("timer_samples_in_unvisited_code", NOTE, "timer samples in code that --light never visited, so no line has their time"),
    ("lost_events", WARN, "kernel events that found their buffer full, so faults and I/O are too low"),
    ("events_beyond_limit", WARN, "events left out because the run had more than can be kept"),
    ("unreported_faults", NOTE, "faults that getrusage counts but the kernel does not report, as in exec and MAP_POPULATE"),
    ("tracer_faults", NOTE, "faults in the tracer's own memory, which are left out"),
    ("files_probed_late", WARN, "programs or libraries whose probes were attached after they had been loaded, so their first spans may be missing"),
    ("unfinished_spans", NOTE, "phases and calls that never ended, and count until the run's end"),
    ("span_ends_without_start", WARN, "ends of phases or operators whose start was not seen"),
    ("devices_lost", WARN, "devices disconnected before the command had ended, so the run is partial"),
    ("killed_by_memory_limit", WARN, "processes killed because they needed more than --memory"),
    ("lost_samples", WARN, "samples that the kernel dropped, so counts are too low"),
    ("hardware_samples_in_tracer", NOTE, "hardware samples left out because they are of the tracer's own accesses"),
    ("hardware_samples_of_no_site", NOTE, "hardware samples left out because the tracer counted no access at their instruction"),
    ("throttled_sampling", WARN, "times that the kernel paused sampling because it was too frequent, so counts are too low"),
    ("samples_of_selected_accesses", WARN, "samples are of an event that picks only some accesses, such as slow ones, so counts and costs are too low; compare their shares"),
    ("samples_without_period", WARN, "samples come without their period, so each counts as one access or event"),
    ("samples_taken_for_loads", NOTE, "samples that do not say what they are of, and count as loads"),
    ("samples_of_other_operations", NOTE, "sampled operations that touch no memory"),
    ("operations_without_address", NOTE, "sampled loads and stores with no valid address, which are counted but not in `accesses`"),
    ("stacks_not_unwound", WARN, "samples hold a copy of the stack, which is not unwound; import their `perf script` text for calling contexts"),
    ("shortened_call_chains", NOTE, "call chains that were too deep or too many to keep whole"),
    ("unlisted_event_counts", NOTE, "counts that are in an event's total but not in `events`"),
    ("binaries_missing", NOTE, "profiled modules whose file is not here, so their code has no names"),
    ("binaries_of_another_build", WARN, "files that are not the build that was profiled, so their symbols are not used"),
    ("trace_samples", NOTE, "samples that hold a piece of a processor trace"),
    ("trace_gaps", WARN, "places where a hardware trace overflowed or is damaged, so accesses are missing"),
    ("undecoded_trace_bytes", NOTE, "bytes of a hardware trace that are damaged, or of a kind that has no addresses"),
    ("ptwrites", NOTE, "register values in the processor trace"),
    ("ptwrite_pairs", NOTE, "accesses whose address is made of a base and an index"),
    ("broken_ptwrite_pairs", NOTE, "bases or indexes left out because the other half lies outside the sample"),
    ("ptwrites_without_ip", WARN, "register values left out because the trace was recorded without fup_on_ptw=1"),
    ("ptwrites_beside_samples", WARN, "register values left out because the text has memory samples too"),
    ("accesses_of_unknown_operand", WARN, "accesses have no row in a .binanlys beside the file, so their scale and displacement are missing"),
    ("debug_info_problems", WARN, "debug files that are damaged, missing or from another build"),
    ("instructions_with_incomplete_debug_info", WARN, "instructions whose debug info is damaged or whose .dwo file is missing"),
    ("instructions_with_guessed_line", NOTE, "instructions without a line, charged to a neighbour's"),
    ("sources_missing", NOTE, "project files that could not be read"),
    ("sources_too_large", NOTE, "project files too large to keep"),
    ("sources_found_elsewhere", NOTE, "project files found by an ending of their path"),
    ("sources_newer_than_binary", WARN, "source files changed since the build, whose lines may be wrong"),
];

pub fn stat_meaning(name: &str) -> Option<StatMeaning> {
    STATS.iter().find(|stat| stat.0 == name).map(|&(_, warns, text)| StatMeaning { text, warns })
}
