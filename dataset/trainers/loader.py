"""A pipeline as a PyTorch `DataLoader`."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any, NoReturn

from ...engine.outputs.torch import torch
from .. import arguments
from . import callers
from .epochs import Epochs, Pass

if TYPE_CHECKING:
    from ..reading.reading import Reading


class Loader(torch.utils.data.DataLoader):  # type: ignore[misc,name-defined]
    """Yields a pipeline's batches, and each pass is the next epoch. Made by `Dataset.to_loader()`.

    In a `torch.distributed` job each rank gets its slice of every batch, unless the pipeline
    already has `distribute`, `shard` or `num_shards`. It keeps the settings of that call.
    """

    # Accelerate then saves and loads its state with the model's.
    use_stateful_dataloader = True

    def __init__(self, dataset: _Batches, **_: object) -> None:
        """Lightning makes a copy for `predict`, and passes it arguments that have no use here."""
        super().__init__(dataset, batch_size=None)
        self._epochs = dataset.epochs
        # Lightning and Fabric tell the epoch only to samplers.
        self.sampler.set_epoch = self._epochs.announce

    def __iter__(self) -> Iterator[Any]:
        batches: Iterator[Any] = self.dataset.one_pass()
        return batches

    def __len__(self) -> int:
        """The batches of one epoch. Raises `TypeError` if that takes user code, or has no end."""
        return self._epochs.length()

    def __bool__(self) -> bool:
        return True

    def set_epoch(self, epoch: int) -> None:
        """Make the next pass this epoch. A loaded state of this epoch is kept."""
        self.dataset.set_epoch(epoch)

    def state_dict(self) -> dict[str, Any]:
        """The position after the last batch that was used, as an iterator's `state_dict()`.

        Under `distribute(lanes=...)` it covers all ranks' lanes, so every rank must call it.
        """
        return self._epochs.state_at(self._epochs.position())

    def load_state_dict(self, state: Mapping[str, Any], *, adapt: bool = False) -> list[str] | None:
        """Start the next pass at the state's position, with its seed and epoch.

        `adapt` is as for an iterator.
        """
        return self._epochs.load_state_dict(state, adapt or self.dataset.adapts)

    def attach(self, trainer: Any) -> None:
        """Make this a Hugging Face `Trainer`'s training data, and part of its checkpoints."""
        from .hugging_face import attach

        attach(self, trainer)

    def __getitems__(self, indices: object) -> NoReturn:
        raise TypeError(
            "A loader is not a dataset. Give it to a Hugging Face Trainer with "
            "loader.attach(trainer), or pass data.to_torch(as_dict=True) as the dataset."
        )

    @property
    def _is_accelerate_prepared(self) -> bool:
        """`Accelerator.prepare` then leaves it as it is, where it would shard the rows again."""
        return True

    @_is_accelerate_prepared.setter
    def _is_accelerate_prepared(self, _: bool) -> None:
        """`prepare` sets this on what it returns."""
        self.dataset.is_accelerated = True


def loader_of(data: Reading, as_dict: bool, adapt: bool) -> Loader:
    return Loader(_Batches(Epochs(data, as_dict), adapt))


class _Batches(torch.utils.data.IterableDataset):  # type: ignore[misc,name-defined]
    """A loader's `dataset`, which Accelerate's `skip_first_batches` reads in the loader's place."""

    def __init__(self, epochs: Epochs, adapts: bool) -> None:
        self.epochs, self.adapts = epochs, adapts
        self.is_accelerated = False
        # Set where a trainer's count of epochs is not to be trusted.
        self.only_goes_forward = False

    def __len__(self) -> int:
        return self.epochs.length()

    def __iter__(self) -> Iterator[Any]:
        """A whole epoch, even after a state was loaded, since the caller skips batches itself."""
        if torch.utils.data.get_worker_info() is not None:
            raise TypeError("A loader's dataset cannot have workers. Use data.to_torch().")
        if (epoch := callers.resumed_epoch()) is not None:
            try:
                len(self)
            except TypeError:
                callers.refuse_skipping_in(0)
            self.epochs.set_epoch(epoch)
        self.epochs.start = self.epochs.start.at_start_of(self.epochs.start.epoch)
        return self.one_pass()

    def one_pass(self) -> Iterator[Any]:
        if not self.is_accelerated:
            return Pass(self.epochs)
        from .accelerate import prepared

        return prepared(Pass(self.epochs, reads_ahead=True), self.epochs.data)

    def set_epoch(self, epoch: int) -> None:
        lowest = self.epochs.start.epoch if self.only_goes_forward else 0
        self.epochs.set_epoch(max(lowest, arguments.integer("epoch", epoch)))
