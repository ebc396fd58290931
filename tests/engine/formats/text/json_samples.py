"""Random JSON records with columns that nearly fit them, and a check of the kernel."""

import json
import struct

import numpy as np

from feedline.engine.blocks import cells
from feedline.engine.blocks.block import Origin
from feedline.engine.files import Records
from feedline.engine.formats.text import json_columns
from feedline.engine.formats.text.jsonl import JsonlFormat
from feedline.schema import Ragged, Schema, SchemaError
from feedline.schema.options import ColumnOptions

KEYS = ["a", "b", "é", "", "a.b", "longer than a word"]
TYPES = ["bool", "int8", "uint8", "int32", "uint32", "int64", "uint64", "float16", "float32"]
TYPES += ["float64", "string", "string", "bytes", "object"]
SHAPES = [([], 0)] * 4 + [([-1], 0)] * 4
SHAPES += [(None, 0), ([2], 0), ([-1, 2], 0), ([-1, -1], 0), ([], 1), ([], 2), ([2], 1), (None, 1)]
ODD_VALUES = r"""null true -0 -0.0 2.0 1e2 1E+2 0.5 1e39 1e999 1e-999 NaN -Infinity 01 1. .5 +1 1e -
    128 -129 4294967296 16777217 9007199254740993 9223372036854775807 -9223372036854775808
    18446744073709551616 {} [] [null] [{}] [[]] "" "7" "\ud800" "\udc00\ud800" "\ud83d\ude00" "\x"
    "\u00e" "\/\u0000" [1,] {"a":1,} nul""".split()  # noqa: SIM905
TELLING_BYTES = b'"\\,:[]{} \t\r019-.eEun\0\x1f\x7f\x80\xbf\xc0\xc2\xe0\xed\xf0\xf4\xff'


def random_float(rng):
    """The spelling of a float, often one that is hard to round."""
    digits = str(rng.getrandbits(rng.choice([3, 20, 53, 54, 60, 63, 64, 90])))
    halfway = str((2 * rng.getrandbits(52) + 2**53 + 1) * 5 ** (power := rng.randrange(4)))
    anything = struct.unpack("d", rng.randbytes(8))[0]
    return rng.choice(
        [
            json.dumps(anything),
            repr(rng.uniform(-1, 1)),
            f"{digits}e{rng.randint(-30, 30)}",
            f"-0.{'0' * rng.randrange(12)}{digits}",
            f"{int(halfway) + rng.randint(-1, 1)}e-{power}",
        ]
    )


def random_scalar(rng, kind):
    if kind == "bool":
        return rng.choice(["true", "false"])
    if kind.startswith("float"):
        return random_float(rng) if rng.random() < 0.8 else str(rng.randrange(-9, 99))
    if "int" in kind:
        limits = np.iinfo(kind)
        return str(rng.choice([rng.randint(limits.min, limits.max), int(9e7 ** rng.random())]))
    letters = rng.choices('ab  \n"\\\0\x7fé\u0800\uffff😀', k=rng.choice([0, 1, 5, 30]))
    return json.dumps("".join(letters), ensure_ascii=rng.random() < 0.5)


def random_case(rng):
    """A format, and lines for it. Most fit, and some are odd or damaged."""
    schema, layout = Schema(), {}
    for _ in range(rng.randint(1, 3)):
        path, kind = rng.choices(KEYS, k=rng.choice([1, 1, 2, 3])), rng.choice(TYPES)
        shape, rank = ([], 0) if kind == "object" else rng.choice(SHAPES)
        default = {"string": "?", "bytes": b"?", "bool": True}.get(kind, 1)
        more = rng.choice([{}, {}, {"default": default}, {"nullable": True}, {"default": []}])
        try:
            schema.add_column(".".join(path), kind, shape, ragged_rank=rank, **more)
        except (SchemaError, TypeError, ValueError):
            continue
        sizes, inner = (
            [-1] * rank + (shape or [-1] * (shape is None and rng.random() < 0.5)),
            layout,
        )
        for key in path[:-1]:
            is_list = bool(sizes) and rng.random() < 0.5
            sizes = sizes[is_list:]
            inner = inner.setdefault(key, (None, [-1] * is_list, {}))[2]
        inner[path[-1]] = kind, sizes, {}
    oddness = rng.choice([0, 0.02, 0.1])
    lines = [_spelled(rng, None, [], layout, oddness).encode() for _ in range(rng.randint(1, 8))]
    lines = [_damaged(rng, line) if rng.random() < 2 * oddness else line for line in lines]
    known = rng.choice([None, frozenset(_with_parents(spec.name for spec in schema))])
    options = ColumnOptions(flatten=rng.random() < 0.85)
    if not options.flatten and known is not None:
        known = frozenset(spec.name for spec in schema)
    elif any(spec.dtype == object for spec in schema):
        known = None  # Flattening infers no object columns.
    all_keys = known is not None and rng.random() < 0.5
    return JsonlFormat(
        columns=tuple(schema), known=known, all_keys=all_keys, options=options
    ), lines


def token_case(rng):
    """A format, and lines with long lists of short integers, of which one may be odd."""
    schema, lines = Schema(), []
    schema.add_column("v", rng.choice(["uint16", "int32", "int64"]), [-1])
    for _ in range(8):
        highest, comma = rng.choice([9, 65535, 65535]), rng.choice([",", ", "])
        items = [str(int(highest ** rng.random()) - 1) for _ in range(rng.choice([9, 40, 200]))]
        odd = ["", " 1", "1 ", "1 2", "1,2", "-100", "-", "00", "65536", "12345678", ":", "/", "[1"]
        items[rng.randrange(len(items))] = rng.choice(
            ["0", rng.choice(odd), "9" * rng.randrange(12)]
        )
        lines.append(f'{{"v":[{comma.join(items)}]}}'.encode())
    return JsonlFormat(columns=tuple(schema)), lines


def records_of(lines):
    """Records with nothing between or after them, so that reading past one shows."""
    lengths, numbers = np.array([len(line) for line in lines]), np.arange(len(lines))
    data, starts = np.frombuffer(b"".join(lines), np.uint8).copy(), lengths.cumsum() - lengths
    return Records(data, starts, lengths, starts, Origin(numbers, numbers), numbers + 1)


def check_against_python(format, lines):
    """Each row is what Python's `json` makes of it alone. Returns how many the kernel took."""
    records = records_of(lines)
    block = format.decode(records)
    for row, line in enumerate(lines):
        found, expected = block.slice(row, row + 1), format._reader.read(records, [row])
        assert outcome(found) == outcome(expected), (format, line, outcome(found))
    return int((json_columns.parse(format._reader, records)[1] >= 0).sum())


def outcome(row):
    errors = sorted((fault.column or "", fault.error.args[0]) for fault in row.faults)
    failed = {fault.column for fault in row.faults}
    sound = [] if None in failed else [name for name in row.columns if name not in failed]
    return errors, [(name, _exact(next(cells.export(row.columns[name])))) for name in sound]


def _exact(cell):
    if isinstance(cell, Ragged):
        return cell.offsets.tolist(), _exact(cell.values)
    if isinstance(cell, np.ndarray):
        return str(cell.dtype), cell.shape, repr(cell.tolist())
    return repr(cell)


def _with_parents(names):
    paths = (name.split(".") for name in names)
    return (".".join(path[: end + 1]) for path in paths for end in range(len(path)))


def _spelled(rng, kind, sizes, layout, oddness):
    comma = rng.choice([",", ", ", ", ", " ,\t "])
    if rng.random() < oddness:
        return rng.choice(["null", rng.choice(ODD_VALUES), random_scalar(rng, rng.choice(TYPES))])
    if sizes:
        count = rng.choice([0, 1, 2, 2, 9]) if sizes[0] < 0 else sizes[0]
        return (
            f"[{comma.join(_spelled(rng, kind, sizes[1:], layout, oddness) for _ in range(count))}]"
        )
    if kind == "object":
        inner = {key: (rng.choice(TYPES), [-1] * rng.randrange(2), {}) for key in KEYS[:2]}
        return _spelled(rng, None, [-1] * rng.randrange(2), inner, oddness)
    if kind is not None:
        return random_scalar(rng, kind)
    members = [item for item in layout.items() if rng.random() >= oddness]
    while rng.random() < 3 * oddness:
        members.append(rng.choice([*layout.items(), (rng.choice(KEYS), ("object", [], {}))]))
    rng.shuffle(members)
    pairs = (f"{json.dumps(key)}: {_spelled(rng, *inner, oddness / 2)}" for key, inner in members)
    return f"{{{comma.join(pairs)}}}"


def _damaged(rng, line):
    at = rng.randrange(len(line))
    inserted = bytes(rng.choices(TELLING_BYTES, k=rng.randrange(3)))
    return line[:at] + inserted + line[at + rng.choice([0, 1, 1, len(line)]) :] or b"?"
