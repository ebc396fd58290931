"""Reader decorators, and the feeder."""
