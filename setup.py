"""Maps the three source folders into one namespace and compiles the kernels."""

import warnings
from pathlib import Path

import numpy
from Cython.Build import cythonize
from setuptools import Extension, find_packages, setup

FOLDERS = ["schema", "engine", "dataset"]
KERNELS = Path("engine/kernels")
# Cython's memoryviews are most of a small kernel's code, so they are compiled once, in this module.
SHARED = "feedline.engine.kernels._shared"


def extension(name: str, source: Path) -> Extension:
    return Extension(
        name,
        [str(source)],
        include_dirs=[str(KERNELS), numpy.get_include()],
        depends=[str(header) for header in KERNELS.rglob("*.h")],
        define_macros=[
            ("NPY_NO_DEPRECATED_API", "NPY_2_0_API_VERSION"),
            # The oldest NumPy that the build runs on. 1.26 has the same C API as 1.25.
            ("NPY_TARGET_VERSION", "NPY_1_25_API_VERSION"),
        ],
        # Fused multiply-add would make float results depend on the CPU.
        extra_compile_args=["-O3", "-g0", "-ffp-contract=off"],
    )


kernels = [
    extension(f"feedline.engine.kernels.{source.stem}", source)
    for source in sorted(KERNELS.glob("*.pyx"))
]

# This note is about folders named like the package, and our one top-level name is no folder here.
warnings.filterwarnings("ignore", "Editable installation")

setup(
    packages=[f"feedline.{name}" for name in find_packages(include=[f"{f}*" for f in FOLDERS])],
    package_dir={f"feedline.{folder}": folder for folder in FOLDERS},
    package_data={"": ["py.typed", "*.pyi"]},
    include_package_data=False,
    ext_modules=cythonize(
        [*kernels, extension(SHARED, KERNELS / "_shared.c")],
        build_dir="build/cython",
        language_level=3,
        compiler_directives={"freethreading_compatible": True},
        shared_utility_qualified_name=SHARED,
    ),
    options={"build_ext": {"parallel": True}},
)
