"""Training and prediction on Dask, which does all the scheduling and all the transport."""

from ftrl.errors import needing

with needing("dask"):
    import distributed  # noqa: F401
