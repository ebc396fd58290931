"""Describe a pipeline as an immutable tree of datasets, and iterate over it."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING

from ..engine.operators.batching.batch import BatchInfo
from ..engine.runtime.draws import rng
from ..schema import CorruptRecordError, PipelineError, Ragged, Schema, SchemaError, Sparse, Tensor
from . import config
from .tree.dataset import Dataset, mix, zip

if TYPE_CHECKING:
    from ..engine.delivery.merging import merge_states
    from . import provider, reader, testing, text, transforms, vision
    from .nodes.cache import DatasetCache
    from .samplers import (
        DistributedSampler,
        PKSampler,
        RandomSampler,
        Sampler,
        SequentialSampler,
        SubsetRandomSampler,
        SubsetSampler,
        WeightedRandomSampler,
    )
    from .sources.arrow import from_arrow
    from .sources.csv import CSVDataset
    from .sources.files import Shuffle
    from .sources.generator import GeneratorDataset
    from .sources.images import (
        Cifar10Dataset,
        Cifar100Dataset,
        CocoDataset,
        ImageFolderDataset,
        MnistDataset,
    )
    from .sources.mindrecord import MindDataset
    from .sources.padded import PaddedDataset
    from .sources.parquet import ParquetDataset
    from .sources.record import RecordDataset
    from .sources.slices import NumpySlicesDataset
    from .sources.text import JsonlDataset, TextFileDataset
    from .sources.tfrecord import TFRecordDataset
    from .sources.webdataset import WebDataset
    from .writers.record import RecordWriter
    from .writers.tfrecord import TFRecordWriter

# These load on first use, so that a script pays only for the sources that it reads.
_SUBMODULES = ["engine", "provider", "reader", "testing", "text", "transforms", "vision"]
_HOMES = {
    "CSVDataset": "sources.csv",
    "Cifar10Dataset": "sources.images",
    "Cifar100Dataset": "sources.images",
    "CocoDataset": "sources.images",
    "DatasetCache": "nodes.cache",
    "DistributedSampler": "samplers",
    "GeneratorDataset": "sources.generator",
    "ImageFolderDataset": "sources.images",
    "JsonlDataset": "sources.text",
    "MindDataset": "sources.mindrecord",
    "MnistDataset": "sources.images",
    "NumpySlicesDataset": "sources.slices",
    "PKSampler": "samplers",
    "PaddedDataset": "sources.padded",
    "ParquetDataset": "sources.parquet",
    "RandomSampler": "samplers",
    "RecordDataset": "sources.record",
    "RecordWriter": "writers.record",
    "Sampler": "samplers",
    "SequentialSampler": "samplers",
    "Shuffle": "sources.files",
    "SubsetRandomSampler": "samplers",
    "SubsetSampler": "samplers",
    "TFRecordDataset": "sources.tfrecord",
    "TFRecordWriter": "writers.tfrecord",
    "TextFileDataset": "sources.text",
    "WebDataset": "sources.webdataset",
    "WeightedRandomSampler": "samplers",
    "from_arrow": "sources.arrow",
    "merge_states": ".engine.delivery.merging",
}

__all__ = [
    "BatchInfo",
    "CSVDataset",
    "Cifar10Dataset",
    "Cifar100Dataset",
    "CocoDataset",
    "CorruptRecordError",
    "Dataset",
    "DatasetCache",
    "DistributedSampler",
    "GeneratorDataset",
    "ImageFolderDataset",
    "JsonlDataset",
    "MindDataset",
    "MnistDataset",
    "NumpySlicesDataset",
    "PKSampler",
    "PaddedDataset",
    "ParquetDataset",
    "PipelineError",
    "Ragged",
    "RandomSampler",
    "RecordDataset",
    "RecordWriter",
    "Sampler",
    "Schema",
    "SchemaError",
    "SequentialSampler",
    "Shuffle",
    "Sparse",
    "SubsetRandomSampler",
    "SubsetSampler",
    "TFRecordDataset",
    "TFRecordWriter",
    "Tensor",
    "TextFileDataset",
    "WebDataset",
    "WeightedRandomSampler",
    "config",
    "from_arrow",
    "merge_states",
    "mix",
    "provider",
    "reader",
    "rng",
    "testing",
    "text",
    "transforms",
    "vision",
    "zip",
]


def __dir__() -> list[str]:
    return __all__


if not TYPE_CHECKING:  # A type checker would take this as leave to use any name at all.

    def __getattr__(name: str) -> object:
        if name in _SUBMODULES:
            return importlib.import_module(f".{name}", __name__)
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(importlib.import_module(f".{_HOMES[name]}", __name__), name)
