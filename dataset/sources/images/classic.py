"""MNIST and CIFAR, from the files that their makers publish."""

from __future__ import annotations

import os
from typing import ClassVar

from ....engine.formats.images import cifar, mnist
from ....engine.formats.images.table import Table, TableFormat, TableSource
from ... import arguments
from ...tree.dataset import Dataset
from ..files import StorageOptions
from ..sampling import sampling
from .listing import list_folder

_USAGES = ("train", "test", "all")


class _ClassicDataset(Dataset):
    _format: ClassVar[TableFormat]

    def __init__(
        self,
        dataset_dir: str | os.PathLike[str],
        usage: str | None = None,
        num_samples: int | None = None,
        num_parallel_workers: int | None = None,
        shuffle: bool | None = None,
        sampler: object = None,
        num_shards: int | None = None,
        shard_id: int | None = None,
        cache: None = None,
        *,
        storage_options: StorageOptions = None,
    ) -> None:
        arguments.dataset_cache(cache)
        arguments.workers(num_parallel_workers)
        split = arguments.choice("usage", "all" if usage is None else usage, _USAGES)
        sampled = sampling(num_samples, shuffle, sampler, num_shards, shard_id)
        listing, folder = list_folder(dataset_dir, storage_options)
        format = self._format
        files = {name: file for name, file in listing.files.items() if "/" not in name}
        self._names_file = files.get(format.names_file)
        table = Table(format.choose(files, split), format)
        absence = f"{folder!r} has no file named {' or '.join(format.patterns(split))}"

        def current() -> Table:
            nonlocal table
            table = table.refreshed()
            return table

        # A user's subclass reads the same rows, and so must fit the same states.
        kind = next(cls for cls in type(self).__mro__ if _ClassicDataset in cls.__bases__).__name__
        node = sampled.node(
            kind,
            lambda site: TableSource(site.name, (), format.specs, absence, current()),
            lambda: current().digest(),
            labels=lambda: table.labels(),
        )
        super().__init__(node)

    def num_classes(self) -> int:
        """How many classes there are. For CIFAR-100, these are the fine ones."""
        return [*self._format.labels.values()][-1]

    def get_class_indexing(self) -> dict[str, int]:
        """The label of each class, if the folder has CIFAR's file of their names."""
        if self._names_file is None:
            return {}
        text = self._names_file.current().open().read().decode("utf-8-sig", "replace")
        names = filter(None, map(str.strip, text.splitlines()))
        return {name: label for label, name in enumerate(names)}


class MnistDataset(_ClassicDataset):
    """A uint8 `image` of shape (28, 28, 1) and a uint32 `label`. Shuffled unless told not to.

    The folder holds `train-images-idx3-ubyte` and its three fellows, plain or gzipped. `usage` is
    "train", "test" or "all" (the default). The files are read once, and kept in memory.
    """

    _format = mnist.MNIST


class Cifar10Dataset(_ClassicDataset):
    """A uint8 `image` of shape (32, 32, 3) and a uint32 `label`. Shuffled unless told not to.

    The folder holds the binary version: `data_batch_*.bin` and `test_batch.bin`. `usage` is
    "train", "test" or "all" (the default). The files are read once, and kept in memory.
    """

    _format = cifar.CIFAR_10


class Cifar100Dataset(_ClassicDataset):
    """As `Cifar10Dataset`, from `train.bin` and `test.bin`, with `coarse_label` and `fine_label`.

    `PKSampler` goes by the coarse label.
    """

    _format = cifar.CIFAR_100
