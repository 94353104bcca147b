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

-- The short lists of a run, each as one JSON array: such as modules, threads and stats.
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
    -- The last component of the path.
    name TEXT NOT NULL,
    is_project INTEGER NOT NULL,
    has_text INTEGER NOT NULL,
    text TEXT,
    PRIMARY KEY (run, id)
);
CREATE INDEX files_by_path ON files (path, run);
CREATE INDEX files_by_name ON files (name);

-- Bit 0 of `scopes` puts a row in `lines`, and bit 1 in `project_lines`. Most rows are in both.
CREATE TABLE lines (
    run INTEGER NOT NULL,
    file INTEGER,
    line INTEGER,
    scopes INTEGER NOT NULL,
    function TEXT,
    module INTEGER NOT NULL,
    -- Copies from the measures, so that lines can be ranked without parsing those. The first four
    -- include the library code that a line calls.
    loads INTEGER NOT NULL,
    stores INTEGER NOT NULL,
    cost_ns INTEGER,
    other_ns INTEGER NOT NULL,
    total_cost_ns INTEGER,
    measures TEXT NOT NULL
);
CREATE INDEX lines_by_place ON lines (run, file, line);

-- The parts of the project lines that have accesses in several columns.
CREATE TABLE columns (
    run INTEGER NOT NULL,
    file INTEGER NOT NULL,
    line INTEGER NOT NULL,
    col INTEGER NOT NULL,
    measures TEXT NOT NULL
);
CREATE INDEX columns_by_place ON columns (run, file, line);

-- The zones of one name and line, summed.
CREATE TABLE zones (
    run INTEGER NOT NULL,
    file INTEGER NOT NULL,
    line INTEGER NOT NULL,
    name TEXT NOT NULL,
    calls INTEGER NOT NULL,
    total_ns INTEGER NOT NULL,
    p99_ns INTEGER
);
CREATE INDEX zones_by_place ON zones (run, file);

CREATE TABLE functions (
    run INTEGER NOT NULL,
    file INTEGER,
    function TEXT,
    module INTEGER NOT NULL,
    measures TEXT NOT NULL
);
CREATE INDEX functions_by_name ON functions (run, function);
