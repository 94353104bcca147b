-- Everything of a run that has a time, as trace events: `X` spans, `i` instants and `C` readings.
CREATE TEMP VIEW trace_events AS
WITH samples AS (
    -- A run without zones shows which function made most of each burst, until the thread's next.
    SELECT thread, time_ns, arg_max(symbol, weight) AS symbol, arg_max(place, weight) AS place
    FROM (
        SELECT a.thread, a.time_ns, s.symbol, mode(s.file || ':' || s.line) AS place, sum(weight) AS weight
        FROM accesses a JOIN sites s USING (run, site)
        WHERE weight > 0 AND a.time_ns IS NOT NULL AND NOT EXISTS (FROM zones WHERE start_ns IS NOT NULL)
        GROUP BY ALL
    )
    GROUP BY ALL
), events(phase, track, category, name, time_ns, duration_ns, args) AS (
    SELECT
        'X', coalesce(track, kind),
        -- PyTorch's names, which `memlens import` knows.
        CASE kind WHEN 'op' THEN 'Operator' WHEN 'device' THEN 'Kernel' ELSE kind END,
        name, start_ns, duration_ns,
        CASE WHEN file IS NULL AND calls = 1 THEN args ELSE json_merge_patch(
            json_merge_patch('{}', json_object('file', file, 'line', line, 'calls', nullif(calls, 1))),
            if(json_valid(args), args, '{}'))::VARCHAR END
    FROM zones
    UNION ALL
    SELECT 'i', coalesce(track, kind), kind, name, time_ns, 0, NULL FROM marks
    UNION ALL
    SELECT 'C', NULL, 'counter', name, time_ns, 0, '{"value":' || value || '}' FROM counters
    UNION ALL
    SELECT
        'X', concat('samples of thread ', thread), 'sampled', coalesce(symbol, '?'), time_ns,
        coalesce(lead(time_ns) OVER bursts - time_ns, time_ns - lag(time_ns) OVER bursts, 0),
        json_object('line', place)::VARCHAR
    FROM samples WINDOW bursts AS (PARTITION BY thread ORDER BY time_ns)
    UNION ALL
    SELECT
        if(duration_ns IS NULL, 'i', 'X'), concat('faults of thread ', thread), 'fault',
        if(major, 'major fault', 'minor fault'), time_ns, duration_ns,
        json_merge_patch('{}', json_object('address', printf('0x%x', addr), 'path', path,
            'file_offset', file_offset, 'tensor', tensor, 'file', file, 'line', line))::VARCHAR
    FROM faults
    UNION ALL
    SELECT
        if(duration_ns IS NULL, 'i', 'X'), concat('I/O', ' of thread ' || thread), 'io', kind, time_ns, duration_ns,
        json_merge_patch('{}', json_object('path', path, 'file_offset', file_offset, 'bytes', bytes))::VARCHAR
    FROM io
    UNION ALL
    SELECT
        if(duration_ns IS NULL, 'i', 'X'), concat('system calls of thread ', thread), 'syscall', name,
        time_ns, duration_ns, '{"errno":' || errno || '}'
    FROM syscalls
    UNION ALL
    SELECT
        if(duration_ns IS NULL, 'i', 'X'), concat('waits of thread ', thread), 'wait', reason,
        time_ns, duration_ns, NULL
    FROM waits
)
FROM events
