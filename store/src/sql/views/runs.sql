-- a run of the store
SELECT
    id AS run, id, name, source, command, make_timestamp(started_unix_ns // 1000) AS started_at,
    wall_ns, exit_code, mode, directory, machine
FROM stored.catalog
