"""The guarded wrapper, which is alphafair's extension and no part of the paper."""
