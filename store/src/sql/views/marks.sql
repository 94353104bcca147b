-- an instant: message, frame, event
SELECT run, kind, name, track, time_ns
FROM stored.marks
