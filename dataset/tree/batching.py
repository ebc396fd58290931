"""The methods that group rows into batches, and those that take batches apart."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

from ...engine.operators.batching.batch import BatchInfo
from .. import arguments
from ..nodes import batching, by_length, columns
from ..nodes.distribute import distribute
from ..nodes.node import Node, Tree
from ..nodes.padding import stacking

if TYPE_CHECKING:
    from .dataset import Dataset

PadInfo: TypeAlias = Mapping[str, tuple[Sequence[int | None] | None, Any] | None]

# MindSpore r1.0 took these by position, after `num_parallel_workers`.
_OLDER_BATCH = ("per_batch_map", "input_columns", "output_columns", "column_order", "pad_info")


class Batching(Tree):
    @arguments.older_positions(4, _OLDER_BATCH, lambda rest: True)
    def batch(
        self,
        batch_size: int | Callable[[BatchInfo], int],
        drop_remainder: bool = False,
        num_parallel_workers: int | None = None,
        *,
        per_batch_map: Callable[..., Any] | None = None,
        input_columns: str | list[str] | None = None,
        output_columns: str | list[str] | None = None,
        column_order: str | list[str] | None = None,
        pad_info: PadInfo | None = None,
        python_multiprocessing: bool = False,
        max_rowsize: object = None,
        ragged: str | list[str] | None = None,
        as_list: str | list[str] | None = None,
    ) -> Dataset:
        """Stack each `batch_size` rows into one. Their cells need equal types and shapes.

        Columns named in `ragged`, and those that a schema declares as sequences, may differ in
        length, and become `Ragged`. `pad_info` is as in `padded_batch`. A column named in `as_list`
        becomes a list of its cells, which may differ in any way, as images of many sizes do.

        `per_batch_map(*columns, info)` first gets a list of cells for each of `input_columns` (by
        default, all), and returns a tuple of equally long columns, or of arrays of any shapes. They
        are placed as in `map`, and the function runs on workers as it would there. `column_order`
        projects the result. `max_rowsize` has no effect.
        """
        workers = arguments.workers(num_parallel_workers, python_multiprocessing)
        mapping = batching.per_batch_map(per_batch_map, input_columns, output_columns, workers)
        how = stacking(ragged, pad_info, as_list)
        data = self._then(batching.batch("batch", batch_size, drop_remainder, how, mapping))
        if column_order is None:
            return data
        return data._then(columns.project(column_order, "column_order"))

    def padded_batch(
        self,
        batch_size: int | Callable[[BatchInfo], int],
        drop_remainder: bool = False,
        num_parallel_workers: int | None = None,
        pad_info: PadInfo | None = None,
        *,
        ragged: str | list[str] | None = None,
    ) -> Dataset:
        """Like `batch`, but pad or truncate the columns in `pad_info`: `{name: (shape, value)}`.

        A shape or size of None means the largest in the batch, and a value of None means 0 or "".
        `{}` pads every column that is not in `ragged`, and None pads nothing.
        """
        arguments.workers(num_parallel_workers)
        how = stacking(ragged, pad_info)
        return self._then(batching.batch("padded_batch", batch_size, drop_remainder, how))

    def bucket_batch_by_length(
        self,
        column_names: list[str],
        bucket_boundaries: list[int],
        bucket_batch_sizes: list[int],
        element_length_function: Callable[..., int] | None = None,
        pad_info: PadInfo | None = None,
        pad_to_bucket_boundary: bool = False,
        drop_remainder: bool = False,
        *,
        ragged: str | list[str] | None = None,
    ) -> Dataset:
        """Batch rows of similar length together. The result is a stream.

        A row's length is `element_length_function` of its `column_names`, or else the first
        dimension of that one column. Each boundary starts a bucket, so there is one more size than
        there are boundaries. A batch comes out when it is full; leftovers follow in bucket order.

        Without `pad_info`, all columns are padded. With `pad_to_bucket_boundary`, a size of None
        in a shape means the bucket's greatest length, which the last bucket does not have.
        """
        return self._then(
            by_length.bucket_batch(
                column_names,
                bucket_boundaries,
                bucket_batch_sizes,
                element_length_function,
                pad_to_bucket_boundary,
                drop_remainder,
                stacking(ragged, {} if pad_info is None else pad_info),
            )
        )

    def batch_by_weight(
        self,
        budget: float,
        weight: Callable[..., float] | None = None,
        input_columns: str | list[str] | None = None,
        *,
        can_over_batch_size: bool = False,
        count_padding: bool = False,
        multiple_of: int = 1,
        sort_window: int | None = None,
        ragged: str | list[str] | None = None,
        pad_info: PadInfo | None = None,
    ) -> Dataset:
        """Batch consecutive rows that together weigh at most `budget`. The result is a stream.

        A row weighs `weight` of its `input_columns` (by default, all). Without a function it weighs
        the length of that one column (by default, the first), which becomes `Ragged` unless it is
        padded. A row over the budget is a batch of its own. With `can_over_batch_size`, the row
        that passes the budget still joins. `ragged` and `pad_info` are as in `batch`.

        With `count_padding`, each row counts as much as the heaviest of its batch, and all columns
        are padded unless `pad_info` is given. `sort_window` sorts so many rows at a time by weight,
        which leaves little padding, and shuffles their batches. A full batch keeps a `multiple_of`
        so many rows, if it has that many, so that `distribute` need not fill it up.
        """
        how = stacking(ragged, {} if pad_info is None and count_padding else pad_info)
        return self._then(
            by_length.weighted_batch(
                budget,
                weight,
                input_columns,
                can_over_batch_size,
                count_padding,
                multiple_of,
                sort_window,
                how,
            )
        )

    def pack(
        self,
        length: int | Mapping[str, int],
        method: Literal["first_fit", "concat"] = "first_fit",
        *,
        overlong: Literal["error", "split", "truncate"] | None = None,
        open_packs: int = 128,
        pad_value: Any = None,
        per_segment: str | list[str] | None = None,
    ) -> Dataset:
        """Pack sequences into rows of a fixed `length`. The result is a stream.

        `"first_fit"` keeps each row whole, in the first of `open_packs` packs that has room. A row
        over `length` is an error, unless `overlong` says to split or truncate it. `"concat"` joins
        all rows and splits them wherever a pack is full.

        Two int32 columns are added: `segment_ids` counts a pack's sequences from 1 and is 0 on
        padding, and `positions` counts from 0 in each. A row's columns must be equally long,
        unless `length` is a dict by column; each then has its own `<name>_segment_ids` and
        `<name>_positions`. `pad_value` (by default, 0 or "") may be a dict by column too.

        The scalar columns in `per_segment`, such as origins, are not packed. Each becomes a
        sequence with one value for each segment, in the order of their ids.
        """
        return self._then(
            by_length.pack(length, method, overlong, open_packs, pad_value, per_segment)
        )

    def unbatch(self) -> Dataset:
        """Make a row of every item along the cells' first dimension. The result is a stream."""
        return self._then(batching.unbatch())

    def distribute(
        self,
        world_size: int | None = None,
        rank: int | None = None,
        *,
        mask_column: str | None = None,
        lanes: int | None = None,
    ) -> Dataset:
        """Give this rank its contiguous slice of every global batch.

        `world_size` and `rank` default to those of the running job, or else a single rank. A short
        batch is filled up with its own rows, and `mask_column` adds a column that is false on them.
        All ranks take the same steps and have the same state, which resumes on any world size.

        With `lanes`, what precedes the last batch runs as that many independent copies, each on its
        own part of every source, and a rank runs only those that its slice touches. The input must
        be endless. Each rank then has its own state, and `merge_states` joins them.
        """
        return self._then(distribute(self, world_size, rank, mask_column, lanes))

    def _then(self, node: Node) -> Dataset:
        raise NotImplementedError
