"""Drives a plan for an iterator, and reports its state and its profile."""
