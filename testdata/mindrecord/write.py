"""Has MindSpore's own writer make the files here. Run it with MindSpore installed.

Tests take the expected values from `row`, and write larger files with `write`.
"""

from pathlib import Path

import numpy as np

SCHEMA = {
    "boxes": {"type": "float32", "shape": [-1, 4]},
    "data": {"type": "bytes"},
    "grid": {"type": "float64", "shape": [2, 3]},
    "id": {"type": "int64"},
    "label": {"type": "int32"},
    "name": {"type": "string"},
    "pairs": {"type": "int64", "shape": [2, -1]},
    "score": {"type": "float32"},
    "tokens": {"type": "int32", "shape": [-1]},
    "weight": {"type": "float64"},
}
# Both ends of every width in which an integer can be stored.
EDGES = [sign * 2**bits - less for bits in (5, 7, 8, 15, 16) for sign in (1, -1) for less in (0, 1)]
NARROW = [0, *EDGES, 2**31 - 1, -(2**31)]
WIDE = [*NARROW, 2**31, -(2**31) - 1, 2**32, 2**63 - 1, -(2**63)]


def row(number):
    return {
        "boxes": np.arange(4 + number % 3 * 4, dtype=np.float32).reshape(-1, 4) / 8 + number,
        "data": bytes([number % 256]) * (number * 37 % 500) + b"\0",
        "grid": np.arange(6.0).reshape(2, 3) / 7 - number,
        "id": number,
        "label": NARROW[number % len(NARROW)],
        "name": f"{number} " + "né" * (0, 1, 20, 100)[number % 4],
        "pairs": np.resize(np.roll(WIDE, number), (2, 1 + number % 5)),
        "score": number / 4,
        "tokens": np.resize(np.roll(NARROW, number), 1 + number % 30).astype(np.int32),
        "weight": number / 3,
    }


def write(path, schema, calls, files=1, page_size=1 << 15):
    """`calls` holds the rows for each call of the writer, which deals them out to the files."""
    from mindspore.mindrecord import FileWriter

    writer = FileWriter(str(path), files, overwrite=True)
    writer.set_header_size(1 << 14 if page_size == 1 << 15 else 1 << 20)
    writer.set_page_size(page_size)
    writer.add_schema(schema)
    for rows in calls:
        writer.write_raw_data([{name: row[name] for name in schema} for row in rows])
    writer.commit()


if __name__ == "__main__":
    folder = Path(__file__).parent
    write(folder / "set.mindrecord", SCHEMA, [map(row, range(240))], files=2)
    write(folder / "few.mindrecord", SCHEMA, [map(row, range(6))])
    for index in folder.glob("*.db"):
        index.unlink()
