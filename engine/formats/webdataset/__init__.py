"""Tar shards in which neighbouring files with one stem make a row."""
