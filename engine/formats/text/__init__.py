"""Formats with a record on each line: plain text, CSV and JSON Lines."""
