"""CSV files. A kernel finds their records, and pyarrow parses the fields."""
