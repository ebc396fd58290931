"""Keeps a worker process from copying its siblings' draws or crowding their cores."""

from __future__ import annotations

import os
import random
import sys

# The workers are the parallelism, so each native library gets one thread.
ONE_THREAD = dict.fromkeys(
    [
        "BLIS_NUM_THREADS",
        "MKL_NUM_THREADS",
        "NUMBA_NUM_THREADS",
        "NUMEXPR_NUM_THREADS",
        "OMP_NUM_THREADS",
        "OPENBLAS_NUM_THREADS",
        "OPENCV_FOR_THREADS_NUM",
        "POLARS_MAX_THREADS",
        "RAYON_NUM_THREADS",
        "VECLIB_MAXIMUM_THREADS",
    ],
    "1",
)


def limit_loaded_thread_pools() -> None:
    """For a forked process, whose libraries have read the environment already."""
    import threadpoolctl

    # Numba refuses a change of this variable once it has started its threads.
    os.environ.update({k: v for k, v in ONE_THREAD.items() if k != "NUMBA_NUM_THREADS"})
    threadpoolctl.threadpool_limits(1)
    if torch := sys.modules.get("torch"):
        torch.set_num_threads(1)
    if opencv := sys.modules.get("cv2"):
        opencv.setNumThreads(0)


def scramble_global_generators() -> None:
    """Undo a seed that came with a fork, or that a module set when it was imported."""
    random.seed()
    if numpy_random := sys.modules.get("numpy.random"):
        numpy_random.seed()
    if torch := sys.modules.get("torch"):
        torch.default_generator.seed()
