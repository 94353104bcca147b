-- a reading: temperature, frequency, load, power, plot
SELECT run, name, time_ns, value, unit
FROM stored.counters
