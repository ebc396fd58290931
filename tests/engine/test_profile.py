import json
import os
import time
from itertools import groupby

import numpy as np
import pytest

import feedline.dataset as ds
from feedline.engine.runtime.meter import Meter, Section

PROCESSES = {"num_parallel_workers": 2, "python_multiprocessing": True}


@pytest.fixture(autouse=True)
def _quick_start():
    ds.config.set_multiprocessing_start_method("fork")


def costing(milliseconds, name):
    def function(x):
        time.sleep(milliseconds / 1000)
        return x

    function.__name__ = name
    return function


def numbers(count=24):
    return ds.NumpySlicesDataset(np.arange(count), ["x"], shuffle=False)


def three_maps(**workers):
    data = numbers()
    for milliseconds, name in [(1, "first"), (20, "second"), (1, "third")]:
        data = data.map(costing(milliseconds, name), **workers)
    return data.batch(4)


def profile_of(data, step_seconds=0.0):
    rows = data.create_tuple_iterator(num_epochs=1)
    for _ in rows:
        time.sleep(step_seconds)
    return rows.profile()


def stage(profile, word):
    return next(stage for stage in profile.stages if word in stage.name)


@pytest.mark.parametrize(
    ("workers", "executor", "advice"),
    [
        ({}, "inline", "give it num_parallel_workers"),
        ({"num_parallel_workers": 2}, "threads", "python_multiprocessing=True"),
        (PROCESSES, "processes", "workers"),
    ],
)
def test_it_names_the_slowest_of_three_maps(workers, executor, advice):
    profile = profile_of(three_maps(**workers))
    first, second, third = (stage(profile, name) for name in ("first", "second", "third"))
    assert profile.bottleneck == second.name and second.name in profile.summary
    assert advice in profile.summary
    assert profile.stages.index(first) < profile.stages.index(second) < profile.stages.index(third)
    assert first.rows == second.rows == third.rows == 24 and profile.stages[-1].rows == 6
    assert second.executor == executor and second.own_seconds >= 24 * 0.02 > third.own_seconds
    assert (second.waiting_seconds > first.waiting_seconds) == bool(workers)


def test_it_sees_through_prefetch():
    assert "second" in profile_of(three_maps().prefetch()).bottleneck


def test_it_names_a_slow_consumer():
    profile = profile_of(numbers(8).map(costing(10, "decode")), step_seconds=0.08)
    assert profile.bottleneck == "consumer" and "prefetch()" in profile.summary
    assert profile.consumer_seconds >= 0.64 and profile.pipeline_seconds >= 0.08


def test_it_names_a_slow_generator_and_not_what_waits_for_it():
    def slow():
        for number in range(10):
            time.sleep(0.03)
            yield (number,)

    profile = profile_of(ds.GeneratorDataset(slow, ["x"]).map(abs, num_parallel_workers=2).batch(2))
    assert profile.bottleneck == profile.stages[0].name and "one thread" in profile.summary


def test_a_stages_time_is_divided_among_its_workers():
    data = numbers(48).map(costing(20, "wide"), num_parallel_workers=16).map(costing(8, "narrow"))
    assert "narrow" in profile_of(data).bottleneck


def test_filling_a_cache_and_prefetching_have_lines_of_their_own():
    profile = profile_of(numbers().cache().batch(4).prefetch())
    assert stage(profile, "cache (filling)").own_seconds > 0
    assert stage(profile, "prefetch").rows == 6 and "cache()" not in profile.summary


def test_before_any_row_there_is_no_bottleneck():
    profile = numbers().create_tuple_iterator().profile()
    assert profile.bottleneck is None and "no row has been read" in str(profile)


def test_a_section_that_prepares_rows_is_not_charged_for_waiting():
    meter = Meter()
    with Section(meter, "batch", prepares=True):
        time.sleep(0.05)
        with Section(meter, "generator"):
            time.sleep(0.02)
    assert meter.totals["batch"].stream_seconds < 0.02 <= meter.totals["generator"].stream_seconds


def test_it_is_a_snapshot_a_table_and_plain_data():
    with numbers().map(costing(0, "odd\x1b[2J\n{name}")).create_tuple_iterator() as rows:
        list(rows)
        profile = rows.profile()
        list(rows)
    assert stage(profile, "odd").rows == 24 and stage(rows.profile(), "odd").rows == 48

    *table, gap, summary = str(profile).split("\n")
    assert table[0].split()[0] == "stage" and table[-1].startswith("consumer")
    assert len(table) == len(profile.stages) + 2 and len(set(map(len, table))) == 1
    assert (gap, summary) == ("", profile.summary) and "\x1b" not in str(profile)

    data = json.loads(json.dumps(profile.as_dict()))
    assert data["bottleneck"] == profile.bottleneck
    assert [tuple(line.values()) for line in data["stages"]] == list(profile.stages)


def test_the_trace_has_a_track_of_nested_spans_for_each_thread(tmp_path):
    data = numbers().map(costing(1, 'say "hi"'), **PROCESSES).filter(lambda x: True).batch(4)
    profile_of(data).export_trace(tmp_path / "trace.json")
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    spans = sorted((event for event in events if event["ph"] == "X"), key=lambda e: e["tid"])
    remote = [span for span in spans if span["pid"] != os.getpid()]
    assert sum(span["args"]["rows"] for span in remote if 'say "hi"' in span["name"]) == 24
    assert {event["pid"] for event in events if event["ph"] == "M"} == {s["pid"] for s in spans}
    for track, group in groupby(spans, lambda span: span["tid"]):
        assert 0 < track < 2**31
        ends = []
        for span in group:
            ends = [end for end in ends if end > span["ts"] >= 0]
            assert all(span["ts"] + span["dur"] <= end for end in ends)
            ends.append(span["ts"] + span["dur"])
