"""Tokenizing, and conversions between arrays of bytes and arrays of text."""

from __future__ import annotations

import codecs
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..engine.blocks.columns import Column
from ..engine.operators.transform import Transform
from ..engine.runtime.draws import Draws
from ..engine.transforms import tokenizing
from ..schema import arrays, dtype
from ..schema.ragged import Ragged
from ..schema.types import Array, DType, type_name, type_of
from . import arguments

__all__ = ["Tokenize", "to_bytes", "to_str"]

_MOST_INT32 = 2**31 - 1


class Tokenize(Transform):
    """Turn a text into its int32 token ids: those that `tokenizer` gives for that text alone.

    It takes a `tokenizers` or `transformers` tokenizer, or a `tiktoken` encoding, for which a
    special token's name in the text is ordinary text. Many rows share a call, outside the GIL.

    `prepend` and `append` are an id or a list of ids to add. `max_length` cuts the text's ids so
    that the result has at most so many, counting those and the tokenizer's own special tokens.
    """

    def __init__(
        self,
        tokenizer: Any,
        *,
        prepend: int | Sequence[int] | None = None,
        append: int | Sequence[int] | None = None,
        max_length: int | None = None,
    ) -> None:
        self._before, self._after = _ids("prepend", prepend), _ids("append", append)
        added = len(self._before) + len(self._after)
        most = arguments.optional_integer("max_length", max_length, added + 1)
        self._limit = None if most is None else most - added
        encoder = tokenizing.encoder_of(tokenizer, self._limit)
        if encoder is None:
            wanted = "tokenizers.Tokenizer, transformers.PreTrainedTokenizer or tiktoken.Encoding"
            raise arguments.wrong_type("tokenizer", tokenizer, wanted)
        self._encoder = encoder

    def _apply(self, inputs: list[Column], draws: Sequence[Draws]) -> list[Column]:
        how = self._encoder, self._before, self._after, self._limit
        return [tokenizing.tokenize(column, *how) for column in inputs]


def to_str(array: Any, encoding: str = "utf8") -> Any:
    """Decode each value of an array or `Ragged` of bytes. Text is returned as it is."""
    return _converted(array, dtype.string, bytes.decode, encoding)


def to_bytes(array: Any, encoding: str = "utf8") -> Any:
    """Encode each value of an array or `Ragged` of text, as objects. Bytes stay as they are."""
    return _converted(array, dtype.bytes, str.encode, encoding)


def _ids(name: str, ids: object) -> Array:
    listed = [] if ids is None else ids if isinstance(ids, list | tuple) else [ids]
    return np.array([arguments.integer(name, id, 0, _MOST_INT32) for id in listed], np.int32)


def _converted(array: Any, kind: DType, convert: Callable[[Any, str], Any], encoding: str) -> Any:
    if isinstance(array, Ragged):
        return Ragged(_converted(array.values, kind, convert, encoding), array.offsets)
    try:
        codecs.lookup(encoding)
    except LookupError:
        raise ValueError(f"Argument encoding with value {encoding!r} is unknown.") from None
    values = arrays.as_array(array)
    found = type_of(values)
    if found == kind and values.size:
        return array if isinstance(array, np.ndarray) else arrays.as_plain(values)
    if found not in (dtype.string, dtype.bytes) and values.size:
        raise TypeError(f"Argument array holds {type_name(found)}, not text or bytes.")
    result = arrays.empty(values.shape, kind)
    result.reshape(-1)[:] = [convert(value, encoding) for value in values.flat]
    return arrays.as_plain(result)
