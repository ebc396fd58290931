"""The workings of Paddle's two fronts. Users import `dataset.reader` and `dataset.provider`."""
