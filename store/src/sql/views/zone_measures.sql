-- the memory accesses inside all zones of one name
SELECT run, name, loads, stores, {measures}, basis {added_measures}
FROM stored.zone_measures m
