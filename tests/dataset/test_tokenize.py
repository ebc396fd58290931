"""`Tokenize` with whichever major version of `tokenizers` is installed."""

import json
import pickle

import numpy as np
import pytest
import tiktoken
import tokenizers

import feedline.dataset as ds
from feedline.dataset.text import Tokenize
from tests.rows import until_error, values

WORDS = ["[PAD]", "[UNK]", "[END]", "to", "be", "or", "not"]
TEXTS = ["to be or not to be", "", "be", "to [END] é"]
IDS = [[3, 4, 5, 6, 3, 4, 2], [2], [4, 2], [3, 2, 1, 2]]


def small_tokenizer(words=WORDS, **settings):
    """A word is a token, and each text ends with [END]."""
    flags = dict.fromkeys(["single_word", "lstrip", "rstrip", "normalized"], False)
    text, end = (
        {"Sequence": {"id": "A", "type_id": 0}},
        {"SpecialToken": {"id": "[END]", "type_id": 0}},
    )
    described = {
        "version": "1.0",
        "added_tokens": [{"id": 2, "content": "[END]", "special": True, **flags}],
        "pre_tokenizer": {"type": "WhitespaceSplit"},
        "post_processor": {
            "type": "TemplateProcessing",
            "single": [text, end],
            "pair": [text, {"Sequence": {"id": "B", "type_id": 0}}],
            "special_tokens": {"[END]": {"id": "[END]", "ids": [2], "tokens": ["[END]"]}},
        },
        "model": {
            "type": "WordLevel",
            "vocab": {word: id for id, word in enumerate(words)},
            "unk_token": "[UNK]",
        },
    }
    return tokenizers.Tokenizer.from_str(json.dumps(described | settings))


def ready(tokenizer):
    return tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer


def source(texts=TEXTS):
    return ds.GeneratorDataset([(text,) for text in texts], ["text"], shuffle=False)


def tokenized(tokenizer, texts=TEXTS, **options):
    with ds.config._changed(block_rows=100):
        return values(source(texts).map(Tokenize(tokenizer, **options))())


def test_texts_become_int32_ids():
    assert tokenized(small_tokenizer()) == tokenized(ready(small_tokenizer())) == IDS
    assert Tokenize(small_tokenizer())("be").dtype == np.int32


def test_ids_are_added_at_both_ends():
    found = tokenized(small_tokenizer(), prepend=[8, 9], append=np.int64(0))
    assert found == [[8, 9, *ids, 0] for ids in IDS]


def test_cutting_spares_special_tokens_and_leaves_the_tokenizer_alone():
    tokenizer = ready(small_tokenizer())
    assert tokenized(tokenizer, prepend=9, max_length=4) == [
        [9, 3, 4, 2],
        [9, 2],
        [9, 4, 2],
        [9, 3, 2, 2],
    ]
    assert tokenizer.encode(TEXTS[0]).ids == IDS[0]


@pytest.mark.parametrize(("most", "expected"), [(None, [3, 4, 2]), (9, [3, 4, 2]), (2, [4, 2])])
def test_the_tokenizers_own_truncation_holds(most, expected):
    cut = {"direction": "Left", "max_length": 3, "strategy": "LongestFirst", "stride": 0}
    assert tokenized(ready(small_tokenizer(truncation=cut)), max_length=most)[0] == expected


@pytest.mark.parametrize("strategy", ["BatchLongest", {"Fixed": 5}])
@pytest.mark.parametrize("multiple", [None, 2])
def test_padding_does_not_depend_on_the_neighbours(strategy, multiple):
    padding = {"strategy": strategy, "direction": "Right", "pad_to_multiple_of": multiple}
    padding |= {"pad_id": 0, "pad_type_id": 0, "pad_token": "[PAD]"}
    tokenizer = ready(small_tokenizer(padding=padding))
    assert tokenized(tokenizer) == [tokenizer.encode(text).ids for text in TEXTS]


def test_a_tiktoken_encoding_takes_any_text():
    ranks = {bytes([byte]): byte for byte in range(256)} | {b"be": 256}
    special = {"[END]": 257}
    encoding = tiktoken.Encoding(
        "small", pat_str=r"\S+|\s", mergeable_ranks=ranks, special_tokens=special
    )
    for texts in TEXTS, ["be", "\ud800"]:
        expected = [[*encoding.encode_ordinary(text)[:5], 257] for text in texts]
        assert tokenized(encoding, texts, append=257, max_length=6) == expected


def test_bytes_and_lists_of_one_text_are_taken():
    assert tokenized(small_tokenizer(), [b"be", ["be"], "be"]) == [[4, 2]] * 3


@pytest.mark.parametrize("bad", [7, ["to", "be"], b"\xff", "\ud800"])
def test_a_cell_that_is_no_text_fails_alone(bad):
    data = source(["be", bad, "to"]).map(Tokenize(small_tokenizer()))
    delivered, error = until_error(data())
    assert (delivered, error.record, error.column) == ([[4, 2]], 1, "text")


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"tokenizer": "gpt2"}, "tokenizer .*tiktoken"),
        ({"append": "[END]"}, "append .*int"),
        ({"prepend": [2**31]}, "prepend"),
        ({"append": [1, 2], "max_length": 2}, "max_length"),
    ],
)
def test_wrong_arguments_are_refused(options, words):
    with pytest.raises((TypeError, ValueError), match=words):
        Tokenize(**{"tokenizer": small_tokenizer()} | options)


def test_it_runs_alike_everywhere_and_can_be_pickled():
    step = pickle.loads(pickle.dumps(Tokenize(small_tokenizer(), append=0)))
    packs = source(TEXTS * 3).map(step, "text", "tokens").pack(5, "concat")
    assert values(packs.project("tokens")())[:2] == [[3, 4, 5, 6, 3], [4, 2, 0, 2, 0]]
    ds.testing.check_resume(packs)


def test_a_cache_tells_tokenizers_apart(tmp_path):
    def cached(words):
        return values(source(["be"]).map(Tokenize(small_tokenizer(words))).cache(tmp_path)())

    assert (cached(WORDS), cached([*WORDS[:3], "be"])) == ([[4, 2]], [[3, 2]])
