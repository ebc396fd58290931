"""Operators that group rows into batches, or take batches apart."""
