-- an executable, a library, or generated code
SELECT run, path AS module, build_id, has_lines
FROM stored.modules
