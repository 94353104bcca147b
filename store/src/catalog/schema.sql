-- A copy of what reports and editors need from the run files. Raise VERSION in connection.rs with
-- any change here: an older catalog is then rebuilt.

-- AUTOINCREMENT keeps the id of a removed run from being used again.
CREATE TABLE runs (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    name TEXT,
    info TEXT NOT NULL,
    totals TEXT NOT NULL,
    -- The run file's size and time. If they change, it was damaged or replaced.
    stamp TEXT
);

-- The short lists of a run, each as one JSON array: modules, threads and stats.
CREATE TABLE lists (
    run INTEGER NOT NULL,
    name TEXT NOT NULL,
    rows TEXT NOT NULL,
    PRIMARY KEY (run, name)
);

CREATE TABLE files (
    run INTEGER NOT NULL,
    id INTEGER NOT NULL,
    path TEXT NOT NULL,
    is_project INTEGER NOT NULL,
    has_text INTEGER NOT NULL,
    text TEXT,
    PRIMARY KEY (run, id)
);
CREATE INDEX files_by_path ON files (path, run);

-- Bit 0 of `scopes` puts a row in `lines`, and bit 1 in `project_lines`. Most rows are in both.
CREATE TABLE lines (
    run INTEGER NOT NULL,
    file INTEGER,
    line INTEGER,
    scopes INTEGER NOT NULL,
    function TEXT,
    module INTEGER NOT NULL,
    measures TEXT NOT NULL
);
CREATE INDEX lines_by_place ON lines (run, file, line);

CREATE TABLE functions (
    run INTEGER NOT NULL,
    function TEXT,
    module INTEGER NOT NULL,
    measures TEXT NOT NULL
);
CREATE INDEX functions_by_name ON functions (run, function);
