"""Checks, rewrites and describes a plan, and answers questions about it."""
