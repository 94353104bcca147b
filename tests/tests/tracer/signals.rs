//! Handlers see and change the program's own state, at whatever instruction a signal lands.

use crate::case::{EVERY_MODE, Mode::*};

cases!("tracer/faults.c" in [Default, Exact];
    unprotect_and_retry,
    edit_the_context,
    jump_out_of_the_handler,
    divide_illegal_and_breakpoint,
    fault_within_an_indirect_call,
    call_what_is_not_code,
    fault_within_a_string_copy,
    overflow_the_stack,
);

cases!("tracer/storms.c" in EVERY_MODE; registers_and_flags, compiled_code);

cases!("tracer/storms.c" in [Default, Dense]; alternate_stack, redirect, jump_out);

cases!("tracer/storms.c" in [Dense, Light]; threads_in_system_calls);

cases!("tracer/signals.c" in [Default];
    dispositions,
    inherited,
    nested_on_an_alternate_stack,
    blocked_until_asked_for,
);

cases!("tracer/signals.c" in [Dense, Light];
    new_code_with_all_blocked,
    queued_in_order,
    stop_and_continue,
);

cases!("tracer/interrupted.c" in [Default];
    read_restarts,
    read_fails,
    sleep_tells_the_remainder,
    sigsuspend_restores_the_mask,
    ppoll_takes_a_pending_signal,
    ignored_signals_wake_no_one,
);

cases!("tracer/interrupted.c" in [Default, Light]; undisturbed_waits_time_out);
