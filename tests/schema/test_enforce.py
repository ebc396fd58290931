import enum
import functools
import pickle
import re
import subprocess
import sys
from dataclasses import dataclass

import numpy as np
import pytest

from feedline.schema import enforce as checks
from feedline.schema.enforce import (
    EnforceNotMet,
    EOFException,
    can_to_string,
    enforce,
    enforce_eq,
    enforce_ge,
    enforce_gt,
    enforce_le,
    enforce_lt,
    enforce_ne,
    enforce_not_none,
    enforce_success,
    throw_eof,
)


def failure(check):
    """The message of a failing one-line lambda, less the place, which must be the lambda's."""
    with pytest.raises(EnforceNotMet) as caught:
        check()
    text, _, place = str(caught.value).rpartition(" at ")
    assert place == f"[{__file__}:{check.__code__.co_firstlineno}]"
    return text


class Opaque:
    def __init__(self, number):
        self.number = number

    def __eq__(self, other):
        return self.number == other.number


class Unprintable:
    def __str__(self):
        raise OSError("no text")


@dataclass
class Dims:
    sizes: list

    def __str__(self):
        return str(self.sizes)


def test_checks_that_hold_do_nothing_and_format_nothing():
    one, two = np.uint64(1), np.uint64(2)
    holding = {
        enforce: [(True,), (one < 10,)],
        enforce_eq: [(2, 2), (Dims([1, 2]), Dims([1, 2])), (Opaque(3), Opaque(3))],
        enforce_ne: [(1, 2), (1.0, two), (Opaque(3), Opaque(4)), (iter({3}), iter([4.0]))],
        enforce_gt: [(2, 1)],
        enforce_ge: [(2, 2), (3, 2), (3.21, 2.0)],
        enforce_le: [(1, 1), (one, one), (2, 3), (one, two), (2.0, 3.2)],
        enforce_lt: [(3, 10), (one, two), (2, 3)],
        enforce_not_none: [(0,), ([],), (np.zeros(3),)],
        enforce_success: [(0,), (np.int32(0),)],
    }
    for check, cases in holding.items():
        for operands in cases:
            assert check(*operands) is None
            assert check(*operands, "%s", Unprintable()) is None


def test_a_condition_fails_with_its_message():
    assert failure(lambda: enforce(False, "%d rows, %.1f%% bad", 123, 2.5)) == "123 rows, 2.5% bad"
    assert failure(lambda: enforce(0, "100% of %s")) == "100% of %s"
    assert failure(lambda: enforce([])) == "Enforce failed."


def test_a_wrong_format_does_not_hide_the_failure():
    assert failure(lambda: enforce(False, "%d rows", "many")) == "%d rows ('many',)"


def test_comparisons_quote_source_text_and_values():
    a, one = 2, np.uint64(1)
    expected = {
        "a == 1 + 3, but received a:2 != 1 + 3:4.": lambda: enforce_eq(a, 1 + 3),
        "a == 4, but received a:2 != 4:4.\nrow size": lambda: enforce_eq(a, 4, "%s size", "row"),
        "1.0 != one, but received 1.0:1 == one:1.": lambda: enforce_ne(1.0, one),
        "1 > 2, but received 1:1 <= 2:2.": lambda: enforce_gt(1, 2),
        "2 > 2, but received 2:2 <= 2:2.": lambda: enforce_gt(2, 2),
        "1 >= 2, but received 1:1 < 2:2.": lambda: enforce_ge(1, 2),
        "3 <= 2, but received 3:3 > 2:2.": lambda: enforce_le(3, 2),
        "2 < 2, but received 2:2 >= 2:2.": lambda: enforce_lt(2, 2),
        "one < 0.12, but received one:1 >= 0.12:0.12.": lambda: enforce_lt(one, 0.12),
        "a == '1.0', but received a:2 != '1.0':1.0.": lambda: enforce_eq(a, '1.0'),
        "a < np.nan, but received a:2 >= np.nan:nan.": lambda: enforce_lt(a, np.nan),
        "a+1 == 0x10, but received a+1:3 != 0x10:16.": lambda: enforce_eq(b=0x10, a=a+1),
        "len('é') > a, but received len('é'):1 <= a:2.": lambda: checks.enforce_gt(len('é'), a),
    }  # fmt: skip
    for text, check in expected.items():
        assert failure(check) == f"Enforce failed. Expected {text}"


def test_the_failing_call_is_told_from_its_neighbours():
    x, y = 3, 2
    assert "x:3 != y:2" in failure(lambda: (enforce_eq(y, y), enforce_eq(x, y), enforce_eq(y, x)))
    with pytest.raises(EnforceNotMet, match=re.escape("Expected sum([x, y]) == y, but")):
        enforce_eq(
            sum([x,  # a remark
                 y]),
            y,
        )  # fmt: skip


def test_names_replace_source_text():
    text = failure(lambda: enforce_ne(1.0, 1, names=("1.0", "1UL")))
    assert text == "Enforce failed. Expected 1.0 != 1UL, but received 1.0:1 == 1UL:1."


def test_indirect_calls_are_not_misquoted():
    pair, is_one = (1, 2), functools.partial(enforce_eq, 1)
    expected = "Enforce failed. Expected a == b, but received a:1 != b:2."
    assert failure(lambda: enforce_eq(*pair)) == expected
    assert failure(lambda: is_one(2)) == expected
    assert failure(lambda: list(map(enforce_eq, [1], [2]))) == expected


def test_checks_run_without_source_and_under_optimization():
    code = "from feedline.schema.enforce import enforce_gt; enforce_gt(1, 2)"
    done = subprocess.run([sys.executable, "-O", "-"], input=code, capture_output=True, text=True)
    assert "Expected a > b, but received a:1 <= b:2. at [<stdin>:1]" in done.stderr


def test_none_is_refused():
    weights = None
    assert failure(lambda: enforce_not_none(weights)) == "weights should not be null"
    assert failure(lambda: enforce_not_none(None, "%d", 3, name="w")) == "w should not be null\n3"


def test_a_class_with_text_is_shown():
    a, b = Dims([1, 2, 3, 4]), Dims([5, 6, 7, 8])
    assert failure(lambda: enforce_eq(a, b)).endswith("a:[1, 2, 3, 4] != b:[5, 6, 7, 8].")


def test_both_values_are_omitted_if_one_has_no_text():
    assert can_to_string(3) and can_to_string(Dims([])) and can_to_string(None)
    assert not any(map(can_to_string, [Opaque(3), Unprintable(), iter([])]))
    obj1, obj2, mute = Opaque(3), Opaque(4), Unprintable()
    assert failure(lambda: enforce_eq(obj1, obj2, "why")) == (
        "Enforce failed. Expected obj1 == obj2, but received obj1 != obj2.\nwhy"
    )
    assert failure(lambda: enforce_eq(1, mute)).endswith("but received 1 != mute.")


@pytest.mark.parametrize("kind", [enum.Enum, enum.IntEnum])
def test_a_status_gives_its_code_and_name(kind):
    status = kind("Status", {"SUCCESS": 0, "INVALID_VALUE": 1, "VERSION_MISMATCH": 100})
    assert enforce_success(status.SUCCESS, "fine") is None
    assert failure(lambda: enforce_success(status.INVALID_VALUE)).endswith("1 (INVALID_VALUE).")
    text = failure(lambda: enforce_success(status.VERSION_MISMATCH, "on card %d", 0))
    assert text.endswith("status 100 (VERSION_MISMATCH).\non card 0")


def test_a_plain_status_gives_its_code():
    assert failure(lambda: enforce_success(-2, "copy")).endswith("status -2.\ncopy")
    with pytest.raises(TypeError, match="Argument status"):
        enforce_success(None)


def test_the_end_of_data_is_no_failure():
    with pytest.raises(EOFException, match=r"^There is no next data\. at \[.*:\d+\]$") as caught:
        throw_eof()
    assert not isinstance(caught.value, EnforceNotMet)
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)
