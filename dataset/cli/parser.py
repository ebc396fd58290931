"""The command's arguments. Those for reading are named after the arguments of the datasets."""

from __future__ import annotations

import argparse
import json
from collections.abc import Callable
from importlib import metadata
from typing import NoReturn

from ...schema.showing import printable
from ..writers.saving import WRITERS
from . import commands, verifying
from .sources import KINDS


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        super().error(printable(message))


def parser() -> argparse.ArgumentParser:
    top = _Parser(prog="feedline", description="Look into data files, check them and convert them.")
    top.add_argument("--version", action="version", version=metadata.version("feedline"))
    choices = top.add_subparsers(title="commands", metavar="COMMAND", required=True)

    def command(run: Callable[[argparse.Namespace], bool], summary: str) -> argparse.ArgumentParser:
        added = choices.add_parser(
            run.__name__, help=summary, description=f"{summary.capitalize()}."
        )
        added.set_defaults(run=run)
        added.add_argument(
            "paths", nargs="+", metavar="PATH", help="files, globs, URLs or a folder"
        )
        added.add_argument("--json", action="store_true", help="print one JSON document")
        _add_reading(added)
        return added

    command(commands.info, "show the format, schema, rows and size")
    head = command(commands.head, "print the first rows")
    head.add_argument("-n", "--rows", type=_count, default=5, help="how many (default: 5)")
    verify = command(verifying.verify, "check every checksum and value, and list the bad records")
    verify.add_argument(
        "--limit", type=_count, default=100, help="the most problems to list (default: 100)"
    )
    convert = command(commands.convert, "write the rows to new files")
    convert.add_argument("output", metavar="OUTPUT", help="the file to make; it must not exist")
    convert.add_argument(
        "--to", choices=WRITERS, help="default: tfrecord if OUTPUT is named so, otherwise record"
    )
    convert.add_argument("--compression", choices=["zlib", "gzip"], help="gzip is for tfrecord")
    convert.add_argument(
        "--num-files", type=_count, default=1, metavar="N", help="make OUTPUT0, OUTPUT1, ..."
    )
    convert.add_argument("-q", "--quiet", action="store_true", help="show no progress bar")
    return top


def _add_reading(command: argparse.ArgumentParser) -> None:
    add = command.add_argument_group("reading").add_argument
    add("--format", choices=KINDS, metavar="FORMAT", help=f"{', '.join(KINDS)} (default: detected)")
    add("--schema", metavar="FILE", help="a JSON schema (default: the data's own, or inferred)")
    add("--columns", type=_listed, metavar="A,B", help="read only these columns")
    add(
        "--nulls",
        choices=["error", "keep"],
        help="default: keep, but not in convert or with --schema",
    )
    add(
        "--defaults", type=json.loads, metavar="JSON", help="an object of values to fill nulls with"
    )
    add(
        "--flatten",
        action=argparse.BooleanOptionalAction,
        help="whether nested fields become columns, or stay objects",
    )
    add("--encoding", help="of text files (default: utf-8)")
    add("--skip-rows", type=_count, metavar="N", help="leave out the first lines of text files")
    add("--extensions", type=_listed, metavar=".A,.B", help="the files to read in an image folder")
    add("--usage", choices=["train", "test", "all"], help="of MNIST or CIFAR (default: all)")

    add = command.add_argument_group("reading CSV").add_argument
    add(
        "--field-delim", type=_character, metavar="C", help=r"default: a comma, or \t in .tsv files"
    )
    add("--quote-char", metavar="C", help='default: ", or "" for none')
    add("--column-names", type=_listed, metavar="A,B", help="for files that have no header")
    add("--skip-footer", type=_count, metavar="N", help="leave out the last rows, such as a total")
    add("--decimal-point", metavar="C", help="default: .")
    add("--null-values", type=_listed, metavar="A,B", help="words that take a column's default")
    add(
        "--skip-empty-rows",
        action=argparse.BooleanOptionalAction,
        help="whether to drop rows of delimiters alone",
    )


def _count(text: str) -> int:
    if not (text.isascii() and text.isdigit()):
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number")
    return int(text)


def _listed(text: str) -> list[str]:
    return text.split(",")


def _character(text: str) -> str:
    return "\t" if text == r"\t" else text
