-- a count of something lost, skipped or guessed
SELECT run, name, value
FROM stored.stats
