"""Operators with several inputs: side by side, one after another, or mixed."""
