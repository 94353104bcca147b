//! Whatever is lost, skipped or guessed is counted. Each such count is declared here, with its words.

use crate::row;
use crate::table::{Datum, scalars};
use serde::{Deserialize, Serialize};

row! {
    /// A row of the `stats` view.
    #[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
    pub struct StatCount in "stats" {
        pub name: Stat,
        pub value: u64,
    }
}

scalars! {
    Stat: Text, |stat| Datum::Text(stat.name().into()), |datum| Self::named(&datum.text()?);
}

impl StatCount {
    /// What follows the number in a warning. `None` if the figures are as good with it as without.
    pub fn warning(self) -> Option<&'static str> {
        let (many, one) = self.name.words();
        let text = one.filter(|_| self.value == 1).unwrap_or(many);
        (self.name.harm() != Harm::Nothing && self.value > 0).then_some(text)
    }
}

impl From<(Stat, u64)> for StatCount {
    fn from((name, value): (Stat, u64)) -> Self {
        Self { name, value }
    }
}

/// What a value above zero makes less trustworthy.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Harm {
    Nothing,
    /// Something went unseen.
    Counts,
    /// It counts every sample of some kind, so it grows with a run that lost nothing more.
    EverySample,
    /// It counts the times that a program went on unrecorded, and not how much it did then.
    RestOfRun,
    /// Names or lines may be wrong.
    Names,
    Times,
}

/// An entry has the name in the `stats` view, the harm, and the phrase that follows the number. A
/// stat that warns also has the phrase that follows 1, unless that is the same.
macro_rules! stats {
    ($($stat:ident = $name:literal, $harm:ident, $many:literal $(, $one:literal)?;)*) => {
        /// In the order of their names.
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        pub enum Stat {
            $(#[doc = $many] #[serde(rename = $name)] $stat,)*
            /// One that a later release has stored.
            #[serde(other, rename = "unknown")]
            Unknown,
        }

        impl Stat {
            pub fn named(name: &str) -> Self {
                match name {
                    $($name => Self::$stat,)*
                    _ => Self::Unknown,
                }
            }

            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$stat => $name,)*
                    Self::Unknown => "unknown",
                }
            }

            pub fn harm(self) -> Harm {
                match self {
                    $(Self::$stat => Harm::$harm,)*
                    Self::Unknown => Harm::Nothing,
                }
            }

            fn words(self) -> (&'static str, Option<&'static str>) {
                match self {
                    $(Self::$stat => ($many, None$(.or(Some($one)))?),)*
                    Self::Unknown => ("", None),
                }
            }
        }
    };
}

stats! {
    AccessesInWindows = "accesses_in_windows", Nothing, "accesses that were simulated in windows, to measure reuse";
    AccessesOfUnknownClass = "accesses_of_unknown_class", Nothing, "sampled accesses by instructions that no .binanlys lists";
    AccessesOfUnknownOperand = "accesses_of_unknown_operand", EverySample, "accesses have no row in a .binanlys beside the file, so their scale and displacement are missing",
        "access has no row in a .binanlys beside the file, so its scale and displacement are missing";
    AccessesOfUnknownSites = "accesses_of_unknown_sites", Counts, "sampled accesses left out because their site was never described",
        "sampled access left out because its site was never described";
    AccessesWithUnscaledIndex = "accesses_with_unscaled_index", EverySample, "sampled accesses have an index that MemGaze recorded without its scale, so their strides and footprints are too small",
        "sampled access has an index that MemGaze recorded without its scale";
    AccessesWithoutSamples = "accesses_without_samples", Nothing, "accesses made by sites that no burst reached";
    BadRows = "bad_rows", Counts, "rows of the imported files that could not be read, and are left out",
        "row of the imported files that could not be read, and is left out";
    BinariesMissing = "binaries_missing", Nothing, "profiled modules whose file is not here, so their code has no names";
    BinariesOfAnotherBuild = "binaries_of_another_build", Names, "files that are not the build that was profiled, so their symbols are not used",
        "file that is not the build that was profiled, so its symbols are not used";
    BrokenPtwritePairs = "broken_ptwrite_pairs", Nothing, "bases or indexes left out because the other half lies outside the sample";
    BurstsLeftOutOfAnalysis = "bursts_left_out_of_analysis", Nothing, "bursts that are stored, but were left out of the model to bound its memory";
    CoarselyPlacedBlocks = "coarsely_placed_blocks", Nothing, "small blocks that were given their whole page, because the process has too many";
    CutOffFiles = "cut_off_files", Counts, "imported files that end inside a record",
        "imported file that ends inside a record";
    DamagedLogs = "damaged_logs", Counts, "address logs that the program overwrote",
        "address log that the program overwrote";
    DebugInfoProblems = "debug_info_problems", Names, "debug files that are unreadable, damaged, missing or from another build",
        "debug file that is unreadable, damaged, missing or from another build";
    DetachedProcesses = "detached_processes", RestOfRun, "processes that outlived the command, so their later accesses are missing",
        "process that outlived the command, so its later accesses are missing";
    DevicesLost = "devices_lost", Counts, "devices disconnected before the command had ended, so the run is partial",
        "device disconnected before the command had ended, so the run is partial";
    DisturbedCalls = "disturbed_calls", Counts, "system calls that a stop by the tracer may have cut short or drawn out",
        "system call that a stop by the tracer may have cut short or drawn out";
    DroppedConnections = "dropped_connections", Counts, "Tracy clients whose connection ended before they had sent everything",
        "Tracy client whose connection ended before it had sent everything";
    EndsWithoutBegin = "ends_without_begin", Nothing, "ends of zones whose beginning the trace lacks";
    EventsBeyondLimit = "events_beyond_limit", Counts, "events left out because the run had more than can be kept",
        "event left out because the run had more than can be kept";
    FailedHardwareSamplers = "failed_hardware_samplers", Nothing, "hardware samplers that failed beside the tracer, so latencies are unknown and misses modelled";
    FilesProbedLate = "files_probed_late", Counts, "programs or libraries whose probes were attached after they had been loaded, so their first spans may be missing",
        "program or library whose probes were attached after it had been loaded, so its first spans may be missing";
    FunctionsNotFound = "functions_not_found", Counts, "names given to --function that match no function",
        "name given to --function that matches no function";
    HardwareSamplesInTracer = "hardware_samples_in_tracer", Nothing, "hardware samples left out because they are of the tracer's own accesses";
    HardwareSamplesOfNoSite = "hardware_samples_of_no_site", Nothing, "hardware samples left out because the tracer counted no access at their instruction";
    HardwareSamplesThinned = "hardware_samples_thinned", Nothing, "hardware samples, or pieces of their trace, dropped evenly to bound the temporary file; the others weigh more";
    IncompleteStacks = "incomplete_stacks", Nothing, "bursts whose stack could not be unwound to its start";
    InstructionsWithGuessedLine = "instructions_with_guessed_line", Nothing, "instructions without a line, charged to a neighbour's";
    InstructionsWithIncompleteDebugInfo = "instructions_with_incomplete_debug_info", Names, "instructions whose debug info is damaged or whose .dwo file is missing",
        "instruction whose debug info is damaged or whose .dwo file is missing";
    InvalidReadings = "invalid_readings", Nothing, "readings that the imported file marks as failed, which are left out";
    KilledByMemoryLimit = "killed_by_memory_limit", Counts, "processes killed because they needed more than --memory",
        "process killed because it needed more than --memory";
    LaterLinesOfZoneTexts = "later_lines_of_zone_texts", Nothing, "lines after the first of a zone's text in a CSV file, which are left out";
    LostEvents = "lost_events", Counts, "kernel events that found their buffer full, so faults and I/O are too low",
        "kernel event that found its buffer full, so faults and I/O are too low";
    LostFaultSamples = "lost_fault_samples", Times, "samples of page faults that the kernel dropped, so fault times are too low",
        "sample of page faults that the kernel dropped, so fault times are too low";
    LostSamples = "lost_samples", Counts, "samples that found their buffer or the disk full, so counts are too low",
        "sample that found its buffer or the disk full, so counts are too low";
    LostTimerSamples = "lost_timer_samples", Times, "timer samples that the kernel dropped, so times are too low",
        "timer sample that the kernel dropped, so times are too low";
    MarkersWithoutTime = "markers_without_time", Counts, "markers that arrived together or late, so their phases have no figures; flush after each, or record with --markers",
        "marker that arrived late, so its phases have no figures; flush after it, or record with --markers";
    ModulesChangedBeforeRead = "modules_changed_before_read", Names, "programs or libraries that were unreadable, or gone or changed before they could be read, so their code has no lines",
        "program or library that was unreadable, or gone or changed before it could be read, so its code has no lines";
    NativeEscapes = "native_escapes", RestOfRun, "times that a thread reached code that cannot be translated and ran on unrecorded",
        "time that a thread reached code that cannot be translated and ran on unrecorded";
    OperationsWithoutAddress = "operations_without_address", Nothing, "sampled loads and stores with no valid address, which are counted but not in `accesses`";
    OperatorsLeftOut = "operators_left_out", Counts, "records of operator calls beyond the limit of a million calls",
        "record of an operator call beyond the limit of a million calls";
    ProcessesWithShortAllocationStacks = "processes_with_short_allocation_stacks", Nothing, "processes that allocate from so many call stacks that the later ones were cut short";
    PtwritePairs = "ptwrite_pairs", Nothing, "accesses whose address is made of a base and an index";
    Ptwrites = "ptwrites", Nothing, "register values in the processor trace";
    PtwritesBesideSamples = "ptwrites_beside_samples", EverySample, "register values left out because the text has memory samples too",
        "register value left out because the text has memory samples too";
    PtwritesWithoutIp = "ptwrites_without_ip", EverySample, "register values left out because the trace was recorded without fup_on_ptw=1",
        "register value left out because the trace was recorded without fup_on_ptw=1";
    RunsWithoutCounts = "runs_without_counts", Counts, "run whose code was too new or too brief for --light to estimate, so it has times only. Record it without --light";
    SamplesOfOtherOperations = "samples_of_other_operations", Nothing, "sampled operations that touch no memory";
    SamplesOfSelectedAccesses = "samples_of_selected_accesses", EverySample, "samples are of an event that picks only some accesses, such as slow ones, so counts and costs are too low; compare their shares",
        "sample is of an event that picks only some accesses, such as slow ones, so counts and costs are too low";
    SamplesOfUncountedAccesses = "samples_of_uncounted_accesses", EverySample, "sampled accesses are of an event that counts something else, such as cycles, so loads, misses and cost are unknown; on AMD, record `ibs_op/cnt_ctl=1/`",
        "sampled access is of an event that counts something else, so loads, misses and cost are unknown";
    SamplesTakenForLoads = "samples_taken_for_loads", Nothing, "samples that do not say what they are of, and count as loads";
    SamplesWithoutFaults = "samples_without_faults", Nothing, "timer samples of threads whose page faults were not sampled meanwhile";
    SamplesWithoutPeriod = "samples_without_period", EverySample, "samples come without their period, so each counts as one access or event",
        "sample comes without its period, so it counts as one access or event";
    ShortenedCallChains = "shortened_call_chains", Nothing, "call chains that were too deep or too many to keep whole";
    SitesBeyondExactLimit = "sites_beyond_exact_limit", Counts, "sites after the first 8 million instructions, whose --exact figures go to other sites";
    SitesWithoutSamples = "sites_without_samples", Nothing, "sites that no burst reached, so their misses and cost are unknown";
    SkippedEvents = "skipped_events", Nothing, "imported events of kinds that no view holds";
    SourcesChangedDuringRun = "sources_changed_during_run", Names, "source files changed during the run before they could be read, so the run holds no text of them",
        "source file changed during the run before it could be read, so the run holds no text of it";
    SourcesFoundElsewhere = "sources_found_elsewhere", Nothing, "project files found by an ending of their path";
    SourcesMissing = "sources_missing", Nothing, "project files that could not be read";
    SourcesNewerThanBinary = "sources_newer_than_binary", Names, "source files changed since the build, whose lines may be wrong",
        "source file changed since the build, whose lines may be wrong";
    SourcesNotRead = "sources_not_read", Nothing, "files that the profile names and that are no source files of this project, so their text was not read";
    SourcesRebuiltDuringRun = "sources_rebuilt_during_run", Names, "source files edited and built again during the run, which holds their first text, so later builds' lines may not match it",
        "source file edited and built again during the run, which holds its first text, so later builds' lines may not match it";
    SourcesTooLarge = "sources_too_large", Nothing, "project files too large to keep";
    SpanEndsWithoutStart = "span_ends_without_start", Counts, "ends of phases or operators whose start was not seen",
        "end of a phase or operator whose start was not seen";
    StacksNotUnwound = "stacks_not_unwound", EverySample, "samples hold a copy of the stack, which is not unwound; import their `perf script` text for calling contexts",
        "sample holds a copy of the stack, which is not unwound; import its `perf script` text for calling contexts";
    ThinnedBursts = "thinned_bursts", Nothing, "bursts dropped evenly to bound the run's size";
    ThreadsTimedByInterrupts = "threads_timed_by_interrupts", Nothing, "threads timed by interrupting them, because perf_event was not available";
    ThreadsWithUnknownEnd = "threads_with_unknown_end", Nothing, "threads whose last position was lost, so a few counts may be off by one";
    ThreadsWithoutSystemTime = "threads_without_system_time", Nothing, "threads whose time in system calls is left out, because of the mode or because the kernel may not be sampled";
    ThrottledSampling = "throttled_sampling", Counts, "times that the kernel paused sampling because it was too frequent, so counts are too low",
        "time that the kernel paused sampling because it was too frequent, so counts are too low";
    TimerSamplesInTracer = "timer_samples_in_tracer", Nothing, "timer samples left out because they fell in bursts, in the tracer or outside --function";
    TimerSamplesInUnvisitedCode = "timer_samples_in_unvisited_code", Nothing, "timer samples in code that --light never visited, so no line has their time";
    TraceCollisions = "trace_collisions", Counts, "pieces of a hardware trace in which samples came too fast and were dropped, so counts are too low",
        "piece of a hardware trace in which samples came too fast and were dropped, so counts are too low";
    TraceGaps = "trace_gaps", Counts, "places where a hardware trace overflowed or is damaged, so accesses are missing",
        "place where a hardware trace overflowed or is damaged, so accesses are missing";
    TraceSamples = "trace_samples", Nothing, "samples that hold a piece of a processor trace";
    TracerFaults = "tracer_faults", Nothing, "faults in the tracer's own memory, which are left out";
    TracesOfUnknownPeriod = "traces_of_unknown_period", Counts, "trace has no period in its name (as in app-p100000.trace) or in a memgaze.config, so its counts and footprints are those of the samples alone";
    UnansweredNames = "unanswered_names", Names, "names that a Tracy client never gave, for which their addresses stand",
        "name that a Tracy client never gave, for which its address stands";
    UndecodedTraceBytes = "undecoded_trace_bytes", Nothing, "bytes of a hardware trace that are damaged, or of a kind that has no addresses";
    UnendedZones = "unended_zones", Nothing, "zones that never ended, so their duration is unknown";
    UnfinishedSpans = "unfinished_spans", Nothing, "phases and calls that never ended, and count until the run's end";
    UnlistedEventCounts = "unlisted_event_counts", Nothing, "counts that are in an event's total but not in `events`";
    UnlistedThreads = "unlisted_threads", Nothing, "threads that are counted but have no row in `threads`";
    UnnotedHugePageRanges = "unnoted_huge_page_ranges", Nothing, "requests for huge pages beyond the first 4,096, whose memory is modelled on small pages";
    UnrecordedRseqSections = "unrecorded_rseq_sections", Nothing, "copies of rseq critical sections, whose accesses are not recorded";
    UnreportedDeepCalls = "unreported_deep_calls", Nothing, "calls of hooked functions left out because 65,536 others were open in their thread";
    UnreportedFaults = "unreported_faults", Nothing, "faults that getrusage counts but the kernel does not report, as in exec and MAP_POPULATE";
    UntracedProcesses = "untraced_processes", RestOfRun, "processes that could not be traced and went on natively, so their accesses are missing",
        "process that could not be traced and went on natively, so its accesses are missing";
    UntrackedAllocations = "untracked_allocations", Nothing, "allocations whose call stack could not be read or numbered, so their blocks are unknown";
    ZonesLaidEndToEnd = "zones_laid_end_to_end", Nothing, "zones whose file gives an order but no times, so each starts where the last one ended";
}
