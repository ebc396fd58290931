from collections.abc import Sequence

from ...schema.types import Array

def joins(weight: float, total: float, budget: float, overshoot: bool) -> bool:
    """Whether a row of this weight belongs in a batch that weighs `total` so far."""

class Scales:
    """Cuts a stream into batches by `joins`, from the row with this ordinal on.

    If a batch is `padded`, each of its rows weighs as much as the heaviest. A full batch that has
    more than `multiple` rows keeps a multiple of that many, and hands the others on.
    """

    def __init__(
        self, budget: float, overshoot: bool, padded: bool, multiple: int, ordinal: int
    ) -> None: ...
    def add(self, weights: Array) -> Array:
        """The ordinals at which batches end. A row with a negative weight is batched alone."""

class Packer:
    """Places rows in packs, which have one track for each capacity.

    It starts `cut` items into the row with this ordinal. A row goes to the first open pack that has
    room, and one too long for the first track is cut up. When a row fits nowhere, the window of
    open packs closes. With `brim`, a window is one pack, and rows are cut so as to fill it.
    """

    def __init__(
        self, capacities: Sequence[int], open_packs: int, brim: bool, ordinal: int, cut: int
    ) -> None: ...
    def add(self, lengths: Array) -> tuple[Array, Array]:
        """Place rows, given a length for each track. One of negative length has a window alone.

        Gives the new segments as (pack, ordinal, start, size in the first track), and the windows
        that closed as (next pack, next ordinal, next cut).
        """
    def finish(self) -> tuple[Array, Array]:
        """As `add`, at the end of the input."""
