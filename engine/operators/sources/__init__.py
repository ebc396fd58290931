"""Sources that are not files: arrays, objects with `__getitem__`, and iterables."""
