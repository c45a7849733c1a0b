"""Running checks on a Dask cluster. Only `link`, `dispatch` and `worker` import Dask."""
