"""The operators that plans are made of."""
