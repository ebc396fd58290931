"""Delivers cells as PyTorch tensors: without a copy on the CPU, and ahead of time elsewhere."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ...schema.errors import import_extra
from ...schema.ragged import Ragged
from ...schema.sparse import Sparse
from ...schema.types import Array
from ..blocks import cells
from ..blocks.block import Block
from ..blocks.columns import Column
from ..blocks.exporting import CellList
from ..operators.base import Piece
from ..runtime.runtime import Runtime
from ..runtime.workers.future import Future
from ..runtime.workers.threads import ThreadExecutor
from . import Output

torch = import_extra("torch", "torch")


class RaggedTensors(NamedTuple):
    """A `Ragged` that no nested tensor can hold. Row `i` is `offsets[i]` to `offsets[i + 1]`."""

    values: Any
    offsets: Any


class Times(np.ndarray[Any, Any]):
    """Timestamps or durations. A `DataLoader` would try to make a tensor of a plain array."""


def _stack_times(cells: list[Times], **_: object) -> Times:
    return np.stack(cells).view(Times)


# This table is PyTorch's documented way to teach `default_collate` a type.
torch.utils.data._utils.collate.default_collate_fn_map[Times] = _stack_times


class TorchOutput(Output):
    def __init__(self, device: Any = None) -> None:
        self.device = _usable(device)

    def staged(self, pieces: Iterator[Piece], runtime: Runtime) -> Iterator[Piece]:
        if self.device.type == "cpu":
            return pieces
        kind = CudaLink if self.device.type == "cuda" else Link
        return _one_ahead(pieces, runtime.own(Link, partial(kind, self.device)))

    def rows(self, block: Block) -> Iterator[tuple[Any, ...]]:
        return zip(*map(self._cells, block.columns.values()), strict=True)

    def _cells(self, column: Column) -> Iterator[Any]:
        if self.device.type == "cpu":
            return _converted(column, torch.from_numpy)
        if isinstance(column, list) and isinstance(column[0], OnDevice):
            return (moved.cell for moved in column)
        # A row that was looked up by its index has not been staged.
        return _converted(column, lambda array: torch.from_numpy(array).to(self.device))


class OnDevice(NamedTuple):
    cell: Any


class Sent(NamedTuple):
    """A piece whose cells are on a device, and the plain tensors that they are made of."""

    piece: Piece
    tensors: list[Any]


class Link:
    """Copies pieces to a device, on a thread of its own."""

    def __init__(self, device: Any) -> None:
        self.device = device
        self._thread = ThreadExecutor(1)

    def send(self, piece: Piece) -> Future[Sent]:
        return self._thread.submit(partial(self._copy_piece, piece))

    def receive(self, sent: Sent) -> Piece:
        return sent.piece

    def close(self) -> None:
        self._thread.close()

    def _copy_piece(self, piece: Piece) -> Sent:
        block, tensors = piece.block, []

        def move(array: Array) -> Any:
            tensors.append(self._copy_tensor(torch.from_numpy(array)))
            return tensors[-1]

        moved: dict[str, Column] = {
            name: list(map(OnDevice, _converted(column, move)))
            for name, column in block.columns.items()
        }
        return Sent(piece._replace(block=Block(moved, len(block), block.faults)), tensors)

    def _copy_tensor(self, tensor: Any) -> Any:
        return tensor.to(self.device)


class CudaLink(Link):
    """Copies from pinned memory on a stream of its own, so that the training step runs on."""

    def __init__(self, device: Any) -> None:
        super().__init__(device)
        self._stream = torch.cuda.Stream(device)

    def receive(self, sent: Sent) -> Piece:
        # Or the allocator could reuse the memory for a later copy while a step still reads it.
        consumer = torch.cuda.current_stream(self.device)
        for tensor in sent.tensors:
            tensor.record_stream(consumer)
        return sent.piece

    def _copy_piece(self, piece: Piece) -> Sent:
        # A new thread starts on GPU 0, where pinning would make every rank open a context.
        torch.cuda.set_device(self._stream.device)
        with torch.cuda.stream(self._stream):
            sent = super()._copy_piece(piece)
        self._stream.synchronize()
        return sent

    def _copy_tensor(self, tensor: Any) -> Any:
        return tensor.pin_memory().to(self.device, non_blocking=True)


def _one_ahead(pieces: Iterator[Piece], link: Link) -> Iterator[Piece]:
    """While one piece is used, the next is on its way. An error waits for the pieces before it."""
    on_its_way = map(link.send, pieces)
    current = next(on_its_way, None)
    while current is not None:
        try:
            following = next(on_its_way, None)
        except Exception as error:
            following = Future()
            following.set_exception(error)
        yield link.receive(current.result())
        current = following


def _converted(column: Column, tensor: Callable[[Array], Any]) -> Iterator[Any]:
    return map(partial(_convert, tensor), cells.give_away(column))


def _convert(tensor: Callable[[Array], Any], cell: Any) -> Any:
    if isinstance(cell, np.ndarray):
        if cell.dtype.kind in "biuf":
            return tensor(cell)
        # Python strings are what PyTorch's own collation expects.
        return cell.tolist() if cell.dtype.kind in "OSU" else cell.view(Times)
    if isinstance(cell, Ragged):
        return _ragged(tensor, cell)
    if isinstance(cell, Sparse):
        return _sparse(tensor, cell)
    if isinstance(cell, CellList):
        return [_convert(tensor, item) for item in cell]
    if isinstance(cell, dict):
        return {key: _convert(tensor, item) for key, item in cell.items()}
    return cell


def _ragged(tensor: Callable[[Array], Any], cell: Ragged) -> Any:
    values, offsets = _convert(tensor, cell.values), tensor(cell.offsets)
    if not (isinstance(cell.values, np.ndarray) and torch.is_tensor(values)):
        return RaggedTensors(values, offsets)
    # Told the extremes, PyTorch need not fetch them from the device.
    lengths = cell.lengths if len(cell) else np.zeros(1, np.int64)
    return torch.nested.nested_tensor_from_jagged(
        values, offsets, min_seqlen=int(lengths.min()), max_seqlen=int(lengths.max())
    )


def _sparse(tensor: Callable[[Array], Any], cell: Sparse) -> Any:
    # COO, since PyTorch's CSR forbids the unsorted and repeated indices that `Sparse` allows.
    rows = np.repeat(np.arange(len(cell.indptr) - 1), np.diff(cell.indptr))
    indices = np.stack([rows, cell.indices][-len(cell.shape) :])
    return torch.sparse_coo_tensor(
        tensor(indices), tensor(cell.data), cell.shape, check_invariants=False
    )


def _usable(device: Any) -> Any:
    """The device with its index filled in, which other threads would not share."""
    if not isinstance(device, str | int | torch.device | None) or isinstance(device, bool):
        raise TypeError(f"Argument device must be a torch.device, name or index, not {device!r}.")
    try:
        return torch.empty(0, device="cpu" if device is None else device).device
    except (AssertionError, ImportError, RuntimeError) as error:
        reason = str(error).partition("\n")[0].partition(". ")[0]
        raise ValueError(
            f"Argument device is {device!r}, which PyTorch refuses: {reason}"
        ) from error
