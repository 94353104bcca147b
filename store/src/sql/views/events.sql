-- another tool's count of one event at one site, such as Cachegrind's D1mr or perf's cycles
SELECT e.run, e.name, e.value, s.site, s.module, s.ip, s.file, s.line, s.function
FROM stored.events e
JOIN sites s ON s.run = e.run AND s.site = e.site
