"""Keeps a loader's state in the checkpoints of a Hugging Face `Trainer`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from transformers import Trainer, TrainerCallback

from .. import arguments

if TYPE_CHECKING:
    from ...engine.delivery.state import Position
    from .loader import Loader

_KEY = "feedline"


def attach(loader: Loader, trainer: Any) -> None:
    if not isinstance(trainer, Trainer):
        raise arguments.wrong_type("trainer", trainer, "transformers.Trainer")
    if not loader.dataset.epochs.as_dict:
        raise ValueError(
            "A Trainer passes columns to the model by name, so make the loader with "
            "to_loader(as_dict=True)."
        )
    callback, skipping = _Checkpoints(loader), getattr(trainer, "get_resumed_dataloader", None)

    def resumed(same: Loader, batches: int) -> Any:
        return same if callback.has_resumed or not skipping else skipping(same, batches)

    def save_checkpoint(*given: Any, **named: Any) -> Any:
        # Callbacks are told of a checkpoint only once it has been written.
        callback.before_save(trainer.state)
        return type(trainer)._save_checkpoint(trainer, *given, **named)

    trainer.get_train_dataloader = lambda: trainer.accelerator.prepare(loader)
    trainer.get_resumed_dataloader = resumed
    trainer._save_checkpoint = save_checkpoint
    trainer.remove_callback(_Checkpoints)
    trainer.add_callback(callback)


class _Checkpoints(TrainerCallback):  # type: ignore[misc]
    """The state goes among the trainer's own, so it is written, rotated and uploaded with that."""

    def __init__(self, loader: Loader) -> None:
        self._loader, self._epochs = loader, loader.dataset.epochs
        self.has_resumed = False
        # The last step that ended, and the position after it, which is None until a step ends.
        self._step = 0
        self._position: Position | None = None

    def on_train_begin(self, args: Any, state: Any, control: Any, **_: object) -> None:
        saved = state.stateful_callbacks.get(_KEY)
        self.has_resumed = saved is not None and not args.ignore_data_skip
        self._step, self._position = state.global_step, None
        # Without a length, a resumed Trainer counts its epochs from 0 again.
        self._loader.dataset.only_goes_forward = self.has_resumed
        if self.has_resumed:
            self._loader.load_state_dict(saved)

    def on_step_end(self, args: Any, state: Any, control: Any, **_: object) -> None:
        self._step, self._position = state.global_step, self._epochs.position()

    def before_save(self, state: Any) -> None:
        """After SIGTERM, a Trainer may save within a step, whose batches must then come again."""
        position = self._position if state.global_step == self._step else self._epochs.position()
        if position is not None:
            state.stateful_callbacks[_KEY] = self._epochs.state_at(position)
