"""Keeps a loader's state in the checkpoints of a Hugging Face `Trainer`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from transformers import Trainer, TrainerCallback

from .. import arguments

if TYPE_CHECKING:
    from .loader import Loader

_KEY = "feedline"


def attach(loader: Loader, trainer: Any) -> None:
    if not isinstance(trainer, Trainer):
        raise arguments.wrong_type("trainer", trainer, "transformers.Trainer")
    callback, skipping = _Checkpoints(loader), getattr(trainer, "get_resumed_dataloader", None)

    def resumed(same: Loader, batches: int) -> Any:
        return same if callback.has_resumed or not skipping else skipping(same, batches)

    trainer.get_train_dataloader = lambda: trainer.accelerator.prepare(loader)
    trainer.get_resumed_dataloader = resumed
    trainer.remove_callback(_Checkpoints)
    trainer.add_callback(callback)


class _Checkpoints(TrainerCallback):  # type: ignore[misc]
    """The state goes among the trainer's own, so it is written, rotated and uploaded with that."""

    def __init__(self, loader: Loader) -> None:
        self._loader = loader
        self.has_resumed = False

    def on_train_begin(self, args: Any, state: Any, control: Any, **_: object) -> None:
        saved = state.stateful_callbacks.get(_KEY)
        self.has_resumed = saved is not None and not args.ignore_data_skip
        # Without a length, a resumed Trainer counts its epochs from 0 again.
        self._loader.dataset.only_goes_forward = self.has_resumed
        if self.has_resumed:
            self._loader.load_state_dict(saved)

    def on_evaluate(self, args: Any, state: Any, control: Any, **_: object) -> None:
        """The best model so far is saved after this, with no warning."""
        if args.save_strategy == "best":
            state.stateful_callbacks[_KEY] = self._loader.state_dict()

    def on_step_end(self, args: Any, state: Any, control: Any, **_: object) -> None:
        # An old state must not get into a checkpoint that a later callback asks for.
        state.stateful_callbacks.pop(_KEY, None)
        if control.should_save:
            state.stateful_callbacks[_KEY] = self._loader.state_dict()

    on_epoch_end = on_step_end
