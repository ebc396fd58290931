"""`Dataset.save`: one epoch of a pipeline, written to files a block at a time."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from functools import partial, reduce
from typing import Any

from ...engine.blocks.block import Block
from ...engine.delivery.delivery import choose_seed
from ...engine.files import Draft
from ...engine.formats.record.inference import typed, with_dims
from ...engine.formats.record.layout import widened
from ...engine.formats.record.source import catalog_of, rows_of
from ...engine.operators.base import UnknownLength
from ...engine.planning import questions
from ...engine.planning.plan import Plan
from ...engine.runtime.context import PassContext
from ...engine.runtime.runtime import Runtime
from ...engine.storage.local import LocalFile
from ...schema.errors import PipelineError, as_pipeline_error
from ...schema.schema import schema_of
from .. import arguments, config
from ..nodes.node import Tree
from ..nodes.planning import plan_of
from .base import Writer
from .record import RecordWriter
from .tfrecord import TFRecordWriter

WRITERS: dict[str, Callable[..., Writer]] = {"record": RecordWriter, "tfrecord": TFRecordWriter}

# The files are published together at the end, and each holds a descriptor until then.
_MOST_FILES = 1000


def save(
    data: Tree,
    file_name: str | os.PathLike[str],
    num_files: object,
    file_type: object,
    *,
    compression: str | None = None,
    storage_options: Mapping[str, Any] | None = None,
    progress: Callable[[int], Any] = lambda rows: None,
) -> list[str]:
    """Returns the files' names. `progress` is told of each block's rows."""
    names = _names(file_name, arguments.integer("num_files", num_files, 1, _MOST_FILES))
    kind = arguments.choice("file_type", file_type, WRITERS)
    # A name that is taken must be found out before a source with one pass has been touched.
    for name in names:
        Draft(name, arguments.storage_options(storage_options)).discard()
    with ExitStack() as stack:
        plan = plan_of(data)
        if plan.root.endless:
            raise PipelineError("the dataset is endless; bound it with take()", stage="save")
        try:
            rows = questions.known_length(plan, config._current()) if names[1:] else 0
        except UnknownLength:
            # Equal runs of rows cannot be cut until all have been counted.
            spool = os.path.join(stack.enter_context(tempfile.TemporaryDirectory()), "rows")
            save(data, spool, 1, "record")
            plan = Plan(partial(rows_of, "save", catalog_of("save", LocalFile.at(spool))))
            rows = questions.known_length(plan, config._current())
        try:
            blocks = stack.enter_context(first_epoch(plan))
            specs, blocks = typed(blocks, plan.root)
            writers = []
            options = {"compression": compression, "storage_options": storage_options}
            for name in names:
                writers.append(WRITERS[kind](name, schema_of(specs), **options))
                stack.callback(writers[-1]._draft.discard)
            _fill(writers, blocks, rows, progress)
            _publish(writers, set(plan.root.columns) - set(plan.root.declared))
        except PipelineError as error:
            as_pipeline_error(error, "save")
            raise
    return names


@contextmanager
def first_epoch(plan: Plan) -> Iterator[Iterator[Block]]:
    """The blocks that a new iterator would deliver, with their faults."""
    settings = config._current()
    with closing(Runtime(settings)) as runtime:
        context = PassContext(runtime, choose_seed(settings, plan))
        yield (piece.block for piece in plan.prepared(settings)[0].open(context, {}))


def _names(file_name: object, count: int) -> list[str]:
    if not isinstance(file_name, str | os.PathLike):
        raise arguments.wrong_type("file_name", file_name, "str or Path")
    name, digits = os.fsdecode(file_name), len(str(count - 1))
    if not os.path.basename(name):
        raise arguments.wrong_value("file_name", name, "does not end in the name of a file")
    return [name] if count == 1 else [f"{name}{number:0{digits}}" for number in range(count)]


def _fill(
    writers: Sequence[Writer], blocks: Iterable[Block], rows: int, progress: Callable[[int], Any]
) -> None:
    """Each writer takes its share of `rows` in turn, and the last takes all that is left."""
    number = written = 0
    for block in blocks:
        progress(len(block))
        while len(block):
            end = -(-rows * (number + 1) // len(writers))
            share = len(block) if number == len(writers) - 1 else min(end - written, len(block))
            if not share:
                writers[number]._flush()
                number += 1
                continue
            writers[number]._append_block(block.slice(0, share))
            block, written = block.slice(share, len(block)), written + share


def _publish(writers: Sequence[Writer], inferred: set[str]) -> None:
    """No file appears until all are complete. Record files get the shapes that their rows share."""
    for writer in writers:
        writer._flush()
    records = [writer for writer in writers if isinstance(writer, RecordWriter)]
    specs = list(writers[0]._specs)
    for number, spec in enumerate(specs):
        seen = [w._builder.dims[spec.name] for w in records if spec.name in w._builder.dims]
        if seen and spec.name in inferred:
            specs[number] = with_dims(spec, reduce(widened, seen))
    for writer in writers:
        writer._specs = tuple(specs)
        writer._finish()
    for writer in writers:
        writer._draft.publish()
