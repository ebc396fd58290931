"""`Dataset`: the operations that users chain. Each one's checks are in `nodes`."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

from ...schema.schema import Schema
from .. import arguments
from ..nodes import columns as column_nodes
from ..nodes import combine, functions, order
from ..nodes.mix import mix as mix_node
from ..nodes.node import Node
from ..nodes.split import split
from ..reading.reading import Reading
from .batching import Batching

if TYPE_CHECKING:
    from ..trainers.loader import Loader
    from ..trainers.torch_dataset import TorchDataset

Weights: TypeAlias = Sequence[float] | Mapping[str, float]


def _has_column_order(rest: tuple[Any, ...]) -> bool:
    """MindSpore r1.0 had `column_order` before `num_parallel_workers`."""
    has_workers_next = rest[0] is None and len(rest) > 1 and not isinstance(rest[1], bool)
    return isinstance(rest[0], list | str) or has_workers_next


class Dataset(Reading, Batching):
    """An immutable description of a pipeline. Start from a source; each method gives a new one.

    Each `for` loop over a dataset is its next epoch, as tuples of cells, and `data()` gives that
    epoch as NumPy arrays. `len(data)` works where no user code decides it, `data[i]` reads a row of
    an indexed dataset, and `a + b` is `a.concat(b)`.

    A bad argument raises at the call. Unknown columns and bad data raise `PipelineError` on
    iteration, after the rows that precede them.
    """

    def __init_subclass__(cls) -> None:
        if "__getitem__" in vars(cls):
            raise TypeError(
                f"{cls.__name__} should not extend Feedline's Dataset. Make it a plain class, and "
                f"read it with GeneratorDataset({cls.__name__}(...), column_names)."
            )

    @arguments.older_positions(
        4, ("column_order", "num_parallel_workers", "python_multiprocessing"), _has_column_order
    )
    def map(
        self,
        operations: Callable[..., Any] | Sequence[Callable[..., Any]],
        input_columns: str | list[str] | None = None,
        output_columns: str | list[str] | None = None,
        num_parallel_workers: int | None = None,
        python_multiprocessing: bool = False,
        max_rowsize: object = None,
        cache: object = None,
        *,
        column_order: str | list[str] | None = None,
        seed_global_rng: bool = False,
        as_dict: bool = False,
        batched: bool = False,
    ) -> Dataset:
        """Apply a function or transform, or a chain of them, to `input_columns` of each row.

        The input is the first column by default. A returned tuple is several columns. As many
        outputs as inputs take their places; otherwise the outputs come first. `column_order`
        projects the result. With `as_dict`, a function takes and returns the whole row as a dict,
        and if it changes the keys, `output_columns` lists all that it returns.

        With `batched`, a function gets many rows of each column and returns as many. A column is an
        array if it has numbers of one declared or scalar shape, and otherwise a list, with text as
        `str`. The engine picks how many rows, so each row's result must depend on that row alone.

        Functions run on the caller's thread unless `num_parallel_workers` asks for threads, or
        `python_multiprocessing` for processes. They should draw from `rng()`; `seed_global_rng`
        instead seeds `random`, NumPy and PyTorch for each row. `max_rowsize` has no effect.
        """
        arguments.dataset_cache(cache)
        workers = arguments.workers(num_parallel_workers, python_multiprocessing, seed_global_rng)
        data = self._then(
            functions.map_(operations, input_columns, output_columns, workers, as_dict, batched)
        )
        if cache is not None:
            from ..nodes.cache import can_be_cached

            data = data.cache() if can_be_cached(data, cache) else data
        if column_order is None:
            return data
        return data._then(column_nodes.project(column_order, "column_order"))

    def filter(
        self,
        predicate: Callable[..., Any],
        input_columns: str | list[str] | None = None,
        num_parallel_workers: int | None = None,
        *,
        python_multiprocessing: bool = False,
        batched: bool = False,
    ) -> Dataset:
        """Keep the rows for which `predicate` of `input_columns` (by default all) is true.

        With `batched`, it gets whole columns, as in `map`, and returns a bool for each row.
        """
        workers = arguments.workers(num_parallel_workers, python_multiprocessing)
        return self._then(functions.filter_(predicate, input_columns, workers, batched))

    def flat_map(self, func: Callable[..., Dataset]) -> Dataset:
        """The rows of the datasets that `func` makes from each row's cells, one after another."""
        return self._then(functions.interleave("flat_map", func, 1, 1))

    def interleave(
        self, func: Callable[..., Dataset], cycle_length: int, block_length: int = 1
    ) -> Dataset:
        """Like `flat_map`, but takes `block_length` rows from `cycle_length` datasets in turn."""
        return self._then(functions.interleave("interleave", func, cycle_length, block_length))

    def shuffle(self, buffer_size: int | None = None) -> Dataset:
        """Shuffle anew in every pass: all rows, or each window of `buffer_size` rows.

        On indexed input only positions move, so neither needs a buffer. A stream needs a size.
        """
        return self._then(order.shuffle(self, buffer_size))

    def repeat(self, count: int | None = None) -> Dataset:
        """`count` passes, each with its own order and draws. None or -1 repeats for ever."""
        return self._then(order.repeat(count))

    def take(self, count: int = -1) -> Dataset:
        """The first `count` rows. -1 takes all."""
        return self._then(order.take(self, count))

    def skip(self, count: int) -> Dataset:
        """All but the first `count` rows."""
        return self._then(order.skip(self, count))

    def shard(self, num_shards: int, shard_id: int) -> Dataset:
        """Every `num_shards`-th row from `shard_id` on. No row repeats, so lengths may differ."""
        return self._then(order.shard(num_shards, shard_id))

    def split(
        self, sizes: Sequence[int] | Sequence[float], randomize: bool = True
    ) -> tuple[Dataset, ...]:
        """Disjoint parts of an indexed dataset, by numbers of rows or by shares.

        Membership is fixed now, from the configured seed or a constant. Parts of a shuffled input
        reshuffle within themselves.
        """
        return tuple(map(self._then, split(self, sizes, randomize)))

    def zip(self, datasets: Dataset | Sequence[Dataset]) -> Dataset:
        """This dataset's columns beside the others', up to the end of the shortest."""
        return Dataset(*combine.zip_([self, *combine.inputs(datasets)]))

    def concat(self, datasets: Dataset | Sequence[Dataset]) -> Dataset:
        """This dataset's rows, then the others'. Columns must agree in name, type and rank."""
        return Dataset(*combine.concat([self, *combine.inputs(datasets)]))

    def __add__(self, datasets: Dataset | Sequence[Dataset]) -> Dataset:
        return self.concat(datasets)

    def project(self, columns: str | list[str]) -> Dataset:
        """Only these columns, in this order. File sources then read no others."""
        return self._then(column_nodes.project(columns))

    def rename(self, input_columns: str | list[str], output_columns: str | list[str]) -> Dataset:
        """Give columns new names. They keep their places."""
        return self._then(column_nodes.rename(input_columns, output_columns))

    def validate(self, schema: Schema | str | os.PathLike[str]) -> Dataset:
        """Fail each row whose cells lack the schema's types and shapes. Nothing is cast."""
        return self._then(column_nodes.validate(schema))

    def skip_errors(self, limit: int | None = None) -> Dataset:
        """Drop failed rows with a warning, and raise if a pass has more than `limit` of them.

        The iterator's `skipped()` lists them. A dead generator, broken framing, an I/O error and a
        dead worker still raise.
        """
        return self._then(order.skip_errors(limit))

    def prefetch(self, buffer_size: int | None = None) -> Dataset:
        """Run the stages before this one in the background, about `buffer_size` rows ahead."""
        return self._then(order.prefetch(buffer_size))

    def cache(
        self, path: str | os.PathLike[str] | None = None, *, key: str | None = None
    ) -> Dataset:
        """Run the input once, and serve its rows from memory or from a file in the folder `path`.

        The result is indexed, and its first use waits for all the rows. A file is made again when
        the pipeline, its files or the seed change. Not every change in your own functions can be
        seen: mark those with a new `key`.
        """
        from ..nodes.cache import cache

        return self._then(cache(self, path, key))

    def with_output(
        self,
        kind: Literal["tensor", "numpy", "torch", "jax", "mindspore", "paddle"],
        device: object = None,
    ) -> Dataset:
        """Choose what iterators yield, here and after later steps. `output_numpy=True` wins.

        `kind` is `"tensor"` (the default, Feedline's `Tensor`), `"numpy"`, `"torch"`, `"jax"`,
        `"mindspore"` or `"paddle"`. `device` says where PyTorch, JAX or Paddle puts them, and may
        be a JAX sharding. Functions in the pipeline still get NumPy arrays.
        """
        return self._then(column_nodes.with_output(kind, device))

    def apply(self, apply_func: Callable[[Dataset], Dataset]) -> Dataset:
        """`apply_func(self)`, so that a function of datasets fits in a chain of calls."""
        result = arguments.function("apply_func", apply_func)(self)
        if not isinstance(result, Dataset):
            found = type(result).__name__
            raise TypeError(f"Argument apply_func must return a Dataset, but returned a {found}.")
        return result

    def save(
        self,
        file_name: str | os.PathLike[str],
        num_files: int = 1,
        file_type: Literal["record", "tfrecord"] = "record",
        *,
        storage_options: Mapping[str, Any] | None = None,
    ) -> None:
        """Write one epoch to a new file, or to `num_files` files with the suffixes 0, 1 and so on.

        `file_type` is `"record"`, for `RecordDataset`, or `"tfrecord"`, for `TFRecordDataset`.
        """
        from ..writers.saving import save

        save(self, file_name, num_files, file_type, storage_options=storage_options)

    def to_torch(self, *, as_dict: bool = False) -> TorchDataset:
        """A PyTorch `IterableDataset`, with `set_epoch`, `state_dict` and `load_state_dict`."""
        from ..trainers.torch_dataset import TorchDataset

        return TorchDataset(self, arguments.flag("as_dict", as_dict))

    def to_loader(self, as_dict: bool = False, *, adapt: bool = False) -> Loader:
        """A PyTorch `DataLoader` of this pipeline's batches, for any trainer or a loop of your own.

        Each pass is the next epoch, and each rank of a job gets its slice of every batch. It has
        `state_dict`, `load_state_dict`, `set_epoch` and, where that is known, `len`. With `adapt`,
        the states that a trainer loads are adapted, as by `load_state_dict(state, adapt=True)`.

        `loader.attach(trainer)` makes it the training data of a Hugging Face `Trainer`, which needs
        `as_dict=True`.
        """
        from ..trainers.loader import loader_of

        return loader_of(self, arguments.flag("as_dict", as_dict), arguments.flag("adapt", adapt))

    def _then(self, node: Node) -> Dataset:
        return Dataset(node, [self])


def zip(datasets: Sequence[Dataset]) -> Dataset:
    """The datasets' columns side by side, up to the end of the shortest."""
    listed = combine.inputs(arguments.sequence("datasets", datasets))
    if len(listed) < 2:
        raise ValueError("Argument datasets has only one dataset; zip needs two or more.")
    return Dataset(*combine.zip_(listed))


def mix(
    datasets: Sequence[Dataset] | Mapping[str, Dataset],
    weights: Weights | Sequence[tuple[float, Weights]] | None = None,
    *,
    stop: Literal["first", "last"] = "first",
    weigh_by: str | None = None,
) -> Dataset:
    """Take each row from one of the datasets, chosen at random by weight (by default equally).

    A dict of datasets takes a dict of weights, and can gain and lose datasets when a state is
    loaded with `adapt=True`. With `weigh_by`, the weights are shares of that column's items, such
    as tokens, and not of rows. `weights` may be a schedule: a list of `(start, weights)`, where
    `start` counts those rows or items over all lanes, from 0.

    It stops when the `"first"` dataset runs out, so that the weights always hold, or goes on with
    the rest until the `"last"` does. Columns must agree as in `concat`.
    """
    return Dataset(*mix_node(datasets, weights, stop, weigh_by))
