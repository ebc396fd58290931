"""The kernels of built-in transforms that are not for images."""
