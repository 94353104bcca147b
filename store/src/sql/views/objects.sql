-- an allocation site, global, stack or mapped file
SELECT
    o.run, o.kind, o.name, o.file, o.line, o.bytes, m.loads, m.stores, m.cost_ns,
    m.footprint_bytes, m.samples, o.blocks, o.largest_bytes, o.type, o.function, o.caller,
    o.peak_bytes, o.end_bytes, o.read_bytes, o.written_bytes
FROM stored.objects o
LEFT JOIN stored.object_measures m ON m.run = o.run AND m.object = o.id
