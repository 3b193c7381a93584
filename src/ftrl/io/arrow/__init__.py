"""Columnar data: Parquet files, and pandas, Polars and Arrow tables."""
