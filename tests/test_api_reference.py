"""The API reference is up to date, has every public name, and shows docstrings as they are."""

import inspect

import pytest
from markdown_it import MarkdownIt

from docs.api import generate
from tests.test_surface import PINNED

MARKDOWN = MarkdownIt().enable(["table", "strikethrough"])


def shown(markdown):
    """The words that a reader sees, with code in backticks. Any other markup is left out."""
    spans = [span for token in MARKDOWN.parse(markdown) for span in token.children or []]
    kinds = {"text": "{}", "code_inline": "`{}`"}
    return "".join(kinds.get(span.type, "").format(span.content) for span in spans)


def test_the_pages_are_those_that_make_api_writes():
    pages = generate.pages()
    assert set(generate.FOLDER.glob("*.md")) <= set(pages)
    stale = [path.name for path, text in pages.items() if path.read_text("utf-8") != text]
    assert not stale, "Run `make api`."


def test_every_pinned_name_has_a_heading_or_is_listed_under_its_owner():
    listed = set()
    for line in "".join(generate.pages().values()).splitlines():
        if line.startswith("##"):
            listed.add(heading := line.split("`")[1])
        elif line.startswith("Attributes: "):
            listed.update(f"{heading}.{name}" for name in line.split("`")[1::2])
    pinned = {line.partition("(")[0] for line in PINNED.read_text().splitlines()}
    assert {name.replace("feedline.dataset.", "ds.") for name in pinned} - listed == set()


@pytest.mark.parametrize(
    "text",
    [
        "<b>bold</b> &amp; <name>_ids, *stars*, __init__, ~~gone~~ and [a](b) ![c](d)",
        "# no heading",
        "1. no list",
        "-1 takes all",
        "+ no list",
        "---",
        "> no quote",
        "a \\* b and `<name>_ids * 2` and a lone ` mark",
    ],
)
def test_text_that_looks_like_markup_stays_text(text):
    assert shown("\n\n".join(generate.blocks(text))) == text


def test_no_docstring_is_laid_out_in_a_way_that_the_pages_would_run_together():
    for name, value in generate.entries().items():
        if generate.has_docstring(value):
            for block in inspect.getdoc(value).split("\n\n"):
                starts = {line[:2] for line in block.splitlines()}
                assert block.startswith("- ") or not starts & {"  ", "- "}, name
