"""numba loops over plain arrays. Importing one loads numba, so callers import them late."""
