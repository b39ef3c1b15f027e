"""The stages of a job, as dask work over the store."""
