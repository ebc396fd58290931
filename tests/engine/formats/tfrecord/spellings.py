"""Hypothesis strategies that write messages in every way that protobuf allows."""

import struct

from hypothesis import strategies as st

from tests.engine.formats.tfrecord.messages import (
    DELIMITED,
    FIXED32,
    FIXED64,
    GROUP_END,
    GROUP_START,
    VARINT,
    varint,
)

# Names that share their first or last eight bytes, and that end on either side of a word.
NAMES = [
    "a",
    "a\0",
    "é",
    "exactly8",
    "exactly8+",
    "feature_1_embedding",
    "feature_2_embedding",
    "n" * 130,
]
KINDS = {"bytes": 1, "float32": 2, "int64": 3}

INTEGERS = st.integers(0, 127) | st.integers(0, 2**21) | st.integers(-(2**63), 2**63 - 1)
VALUES = {
    "bytes": st.lists(st.binary(max_size=5), max_size=3),
    "float32": st.lists(st.floats(width=32, allow_nan=False), max_size=3),
    "int64": st.lists(INTEGERS, max_size=3),
}


class Speller:
    """Each choice is plain most of the time, so that fast and general paths meet in one record."""

    def __init__(self, draw):
        self.draw = draw
        self.random = draw(st.randoms(use_true_random=True))
        self.oddness = draw(st.sampled_from([0, 0.05, 0.3]))

    def odd(self):
        return self.random.random() < self.oddness

    def number(self, value, longest=5):
        return varint(value, self.random.randint(1, longest) if self.odd() else 1)

    def tag(self, number, wire_type):
        return self.number(number << 3 | wire_type)

    def field(self, number, payload):
        return self.tag(number, DELIMITED) + self.number(len(payload)) + payload

    def unknown(self):
        """A field of a new number, or of a known number and another type."""
        number = self.random.choice([4, 15, 16, 2**29 - 1])
        return self.random.choice(
            [
                lambda: self.tag(number, VARINT) + varint(self.random.getrandbits(64)),
                lambda: self.tag(number, FIXED32) + self.random.randbytes(4),
                lambda: self.tag(self.random.randint(1, 4), FIXED64) + self.random.randbytes(8),
                lambda: self.field(number, self.random.randbytes(3)),
                lambda: self.tag(1, GROUP_START) + self.unknown() + self.tag(1, GROUP_END),
            ]
        )()

    def message(self, fields):
        return b"".join(self.maybe_unknown() + field for field in fields) + self.maybe_unknown()

    def maybe_unknown(self):
        return self.unknown() if self.odd() else b""

    def pieces(self, items):
        """A repeated field, or a message, may come in pieces that the parser merges."""
        if not self.odd():
            return [items]
        cut = self.random.randint(0, len(items))
        return self.pieces(items[:cut]) + self.pieces(items[cut:])

    def submessage(self, number, fields):
        return [self.field(number, self.message(piece)) for piece in self.pieces(fields)]

    def value_fields(self, kind):
        values = self.draw(VALUES[kind])
        if kind == "bytes":
            return [self.field(1, value) for value in values]
        if kind == "int64":
            wire_type, encoded = VARINT, [self.number(value, 10) for value in values]
        else:
            wire_type, encoded = FIXED32, [struct.pack("<f", value) for value in values]
        return [
            self.message(self.tag(1, wire_type) + value for value in piece)
            if self.odd()
            else self.field(1, b"".join(piece))
            for piece in self.pieces(encoded)
        ]

    def feature(self, kind):
        """The fields of a Feature: perhaps none, and perhaps a kind that a later one replaces."""
        kinds = [self.random.choice(list(KINDS)), kind] if self.odd() else [kind]
        lists = [part for k in kinds for part in self.submessage(KINDS[k], self.value_fields(k))]
        return [] if self.odd() else lists

    def feature_list(self, kind):
        steps = range(self.random.randint(0, 3))
        return [self.field(1, self.message(self.feature(kind))) for _ in steps]

    def entry(self, name, value):
        # No unknown field goes here: protobuf's implementations disagree on what one does.
        fields = self.submessage(2, value)
        position = self.random.randint(0, len(fields)) if self.odd() else 0
        fields.insert(position, self.field(1, name.encode()))
        replaced = self.field(1, self.random.choice(NAMES).encode()) if self.odd() else b""
        return self.field(1, replaced + b"".join(fields))

    def entries(self, kinds, value):
        names = [name for name in kinds for _ in range(self.random.choice([0, 1, 1, 1, 1, 2]))]
        self.random.shuffle(names)
        return [self.entry(name, value(kinds[name])) for name in names]


@st.composite
def records(draw, kinds, list_kinds=None):
    """An Example whose features have these kinds or, with `list_kinds`, a SequenceExample."""
    speller = Speller(draw)
    fields = speller.submessage(1, speller.entries(kinds, speller.feature))
    if list_kinds:
        fields += speller.submessage(2, speller.entries(list_kinds, speller.feature_list))
        speller.random.shuffle(fields)
    return speller.message(fields)


def column_kinds(names=NAMES):
    return st.dictionaries(
        st.sampled_from(names), st.sampled_from(list(KINDS)), min_size=1, max_size=5
    )
