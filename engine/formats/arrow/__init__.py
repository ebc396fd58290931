"""Arrow arrays as columns, for Parquet, CSV and tables in memory."""
