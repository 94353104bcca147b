-- a result of the run
SELECT run, name, value, unit
FROM stored.metrics
