"""Worker processes, and the children and channels that they are made of."""

from .pool import ProcessExecutor

__all__ = ["ProcessExecutor"]
