"""Text to token ids, by the quickest call that each tokenizer library has."""

from __future__ import annotations

import copy
import sys
import threading
from collections.abc import Callable
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from ...schema import ragged
from ...schema.column import describe
from ...schema.types import Array
from ..blocks import columns
from ..blocks.columns import Column
from ..kernels.token_ids import join_ids

# Gives each text's ids, in contiguous arrays.
Encoder: TypeAlias = Callable[[list[str]], list[Array]]

# A subclass that has its own version of one of these may do more than its Rust tokenizer does.
_TRANSFORMERS_STEPS = ("__call__", "encode", "_encode_plus", "_batch_encode_plus")
# Calling a `transformers` tokenizer changes its settings.
_transformers_lock = threading.Lock()


def encoder_of(tokenizer: Any, limit: int | None) -> Encoder | None:
    """None if it is no tokenizer that we know.

    One that can is told to keep within `limit`, since it spares its own special tokens as it cuts.
    """
    libraries = {kind.__module__.partition(".")[0] for kind in type(tokenizer).__mro__}
    if "tiktoken" in libraries and hasattr(tokenizer, "encode_to_numpy"):
        return _for_tiktoken(tokenizer)
    if "transformers" in libraries and hasattr(tokenizer, "convert_tokens_to_ids"):
        return _for_transformers(tokenizer, limit)
    if "tokenizers" not in libraries:
        return None
    if hasattr(tokenizer, "compile") or hasattr(tokenizer, "decode_stream"):
        return _for_tokenizers_1(tokenizer, limit)
    return _for_tokenizers_0(tokenizer, limit) if hasattr(tokenizer, "encode_batch") else None


def tokenize(
    column: Column, encode: Encoder, before: Array, after: Array, limit: int | None
) -> Column:
    """Each text's first `limit` ids, between those of `before` and `after`."""
    most = sys.maxsize if limit is None else limit
    return ragged.trusted(*join_ids(encode(_texts(column)), before, after, most))


def _texts(column: Column) -> list[str]:
    if isinstance(column, np.ndarray) and set(map(type, texts := column.tolist())) == {str}:
        return list(texts)
    return [_text(cell) for cell in columns.views(column)]


def _text(cell: Any) -> str:
    value = cell.item() if isinstance(cell, np.ndarray) and cell.size == 1 else None
    if not isinstance(value, str | bytes):
        raise TypeError(f"expected one text, found {describe(cell)}")
    return value if isinstance(value, str) else value.decode()


def _for_tokenizers_1(tokenizer: Any, limit: int | None) -> Encoder:
    from tokenizers import Tokenizer, Truncation

    # A compiled tokenizer does not show its settings, but pickles as its `tokenizer.json`.
    _, (saved,) = tokenizer.__reduce__()
    own = Tokenizer.from_str(saved.decode())
    if limit is not None and (own.truncation is None or limit < own.truncation.max_length):
        side = own.truncation.direction if own.truncation else "right"
        own.truncation = Truncation(max_length=limit, direction=side)
    pads_to_longest = own.padding is not None and own.padding.length is None
    return partial(_by_tokenizers_1, own.compile(), pads_to_longest)


def _by_tokenizers_1(tokenizer: Any, pads_to_longest: bool, texts: list[str]) -> list[Array]:
    encodings = map(tokenizer.encode, texts) if pads_to_longest else tokenizer.encode_batch(texts)
    return [np.from_dlpack(encoding.ids_dlpack) for encoding in encodings]


def _for_tokenizers_0(tokenizer: Any, limit: int | None) -> Encoder:
    # A copy or a pickle forgets this setting.
    splits_special = getattr(tokenizer, "encode_special_tokens", False)
    settings = tokenizer.truncation or {}
    if limit is not None and limit < settings.get("max_length", limit + 1):
        tokenizer = copy.deepcopy(tokenizer)
        tokenizer.enable_truncation(limit, direction=settings.get("direction", "right"))
    return partial(_by_tokenizers_0, tokenizer, splits_special)


def _by_tokenizers_0(tokenizer: Any, splits_special: bool, texts: list[str]) -> list[Array]:
    if splits_special and not tokenizer.encode_special_tokens:
        tokenizer.encode_special_tokens = True
    # The fast call works out no offsets into the text.
    encode = getattr(tokenizer, "encode_batch_fast", tokenizer.encode_batch)
    pads_to_longest = tokenizer.padding is not None and tokenizer.padding["length"] is None
    encodings = [encode([text])[0] for text in texts] if pads_to_longest else encode(texts)
    return [_array(encoding.ids) for encoding in encodings]


def _for_transformers(tokenizer: Any, limit: int | None) -> Encoder:
    own = copy.deepcopy(tokenizer)
    options = {"truncation": limit is not None, "max_length": limit, "verbose": False}
    steps = [getattr(type(own), name) for name in _TRANSFORMERS_STEPS if hasattr(own, name)]
    if own.is_fast and all(s.__module__.startswith("transformers.tokenization_") for s in steps):
        # One call leaves the Rust tokenizer set up as it is for every call with these options.
        own("", **options)
        if encoder := encoder_of(own.backend_tokenizer, None):
            return encoder
    return partial(_by_transformers, own, options)


def _by_transformers(tokenizer: Any, options: dict[str, Any], texts: list[str]) -> list[Array]:
    with _transformers_lock:
        return [_array(tokenizer(text, **options)["input_ids"]) for text in texts]


def _for_tiktoken(encoding: Any) -> Encoder:
    # In tiktoken 0.9, the faster call turns a special token's name in the text into that token.
    names = " ".join(encoding.special_tokens_set)
    is_right = _by_tiktoken(encoding, [names])[0].tolist() == encoding.encode_ordinary(names)
    return partial(_by_tiktoken if is_right else _by_tiktoken_lists, encoding)


def _by_tiktoken_lists(encoding: Any, texts: list[str]) -> list[Array]:
    return [_array(encoding.encode_ordinary(text)) for text in texts]


def _by_tiktoken(encoding: Any, texts: list[str]) -> list[Array]:
    try:
        return [encoding.encode_to_numpy(text, disallowed_special=()) for text in texts]
    except UnicodeEncodeError:
        # Only the slower call replaces lone surrogates.
        return _by_tiktoken_lists(encoding, texts)


def _array(ids: list[int]) -> Array:
    return np.fromiter(ids, np.int64, len(ids))
