"""`Tokenize` with GPT-2's published tokenizer, through each library that can hold it."""

import json
import subprocess
import sys

import pytest
import tokenizers
import transformers

# `transformers` brings `tokenizers` 0.x, so the tests that met 1.x in `make test` run here again.
from tests.dataset.test_tokenize import *  # noqa: F403
from tests.dataset.test_tokenize import TEXTS, small_tokenizer, tokenized

PROSE = [*TEXTS, " Zoë said:\n\n“no”  😀<|endoftext|>x", "word " * 2000]


@pytest.fixture(scope="module")
def gpt2(tmp_path_factory):
    # Other tests turn the Hub off for their whole process.
    folder = tmp_path_factory.mktemp("gpt2")
    script = (
        "import os, sys; os.environ.pop('HF_HUB_OFFLINE', None); import tokenizers; "
        "tokenizers.Tokenizer.from_pretrained('openai-community/gpt2').save(sys.argv[1])"
    )
    subprocess.run([sys.executable, "-c", script, folder / "tokenizer.json"], check=True)
    (folder / "tokenizer_config.json").write_text(json.dumps({"tokenizer_class": "GPT2Tokenizer"}))
    return folder


class Contrary(transformers.PreTrainedTokenizerFast):
    def __call__(self, text, **options):
        return super().__call__(text.replace("be", "not"), **options)


def test_a_tokenizers_tokenizer(gpt2):
    tokenizer = tokenizers.Tokenizer.from_file(str(gpt2 / "tokenizer.json"))
    assert tokenized(tokenizer, PROSE) == [tokenizer.encode(text).ids for text in PROSE]


@pytest.mark.parametrize("splits", [False, True])
def test_a_transformers_tokenizer_whatever_it_was_last_asked(gpt2, splits):
    tokenizer = transformers.AutoTokenizer.from_pretrained(gpt2, split_special_tokens=splits)
    expected = [[*tokenizer(text)["input_ids"], 50256] for text in PROSE]
    tokenizer.pad_token = tokenizer.eos_token
    tokenizer(PROSE, padding=True, truncation=True, max_length=3)
    assert tokenized(tokenizer, PROSE, append=tokenizer.eos_token_id) == expected


@pytest.mark.parametrize("most", [None, 3])
@pytest.mark.parametrize(
    "make",
    [
        lambda: transformers.PreTrainedTokenizerFast(tokenizer_object=small_tokenizer()),
        lambda: Contrary(tokenizer_object=small_tokenizer(), truncation_side="left"),
        transformers.ByT5Tokenizer,
    ],
    ids=["in Rust", "with a step of its own", "in Python"],
)
def test_every_kind_of_transformers_tokenizer(make, most):
    tokenizer = make()
    expected = [tokenizer(t, truncation=bool(most), max_length=most)["input_ids"] for t in TEXTS]
    assert tokenized(tokenizer, max_length=most) == expected
