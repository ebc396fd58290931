"""Where a cache keeps its rows, and how it knows that they are still the right ones."""
