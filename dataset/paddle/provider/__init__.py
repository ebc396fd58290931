"""Data providers, from their declaration to their batches."""
