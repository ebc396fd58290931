"""Turns requests for blocks into tasks, and runs them ahead of the consumer."""
