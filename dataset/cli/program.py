"""Runs a command, and turns whatever a user can get wrong into one line and a status."""

from __future__ import annotations

import os
import sys
import warnings
from collections.abc import Sequence

from ...schema.errors import PipelineError
from .parser import parser
from .printing import complain

BAD_DATA, BAD_USAGE, INTERRUPTED, PIPE_CLOSED = 1, 2, 130, 141


def main(argv: Sequence[str] | None = None) -> int:
    """Run `feedline` with these arguments, or else the process's, and return its exit status."""
    options = parser().parse_args(argv)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_: complain(f"warning: {message}")
            is_sound = options.run(options)
        sys.stdout.flush()
    except BrokenPipeError:
        # Python flushes once more as it exits, and would report the same error.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return PIPE_CLOSED
    except KeyboardInterrupt:
        return INTERRUPTED
    except (PipelineError, ValueError, TypeError, OSError, ImportError) as error:
        complain(error)
        return BAD_DATA if isinstance(error, PipelineError) else BAD_USAGE
    return 0 if is_sound else BAD_DATA
