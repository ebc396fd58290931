"""Parquet files, decoded by pyarrow."""
