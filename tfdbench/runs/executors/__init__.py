"""Where fits run: in this process, in a subprocess, or on a Dask cluster."""
