-- a tensor of a model that was imported, or that the program used
SELECT
    run, path, subgraph, tensor, name, shape, type, bytes, storage, file_offset, first_op, last_op,
    arena_offset, scales
FROM stored.tensors
