"""The `feedline` command. Its arguments and exit statuses are public; its modules are not."""

from .program import main

__all__ = ["main"]
