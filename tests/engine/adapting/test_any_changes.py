"""After any series of accepted changes, no token is repeated or lost within its source's pass."""

from collections import Counter
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import feedline.dataset as ds

from . import jobs
from .jobs import NAMES, PASSES, documents_in, is_kept, run, run_to_the_end, tokens_of


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    jobs.write_corpora(folder := tmp_path_factory.mktemp("corpora"))
    return folder


@settings(max_examples=settings().max_examples // 2)
@given(jobs.jobs, st.integers(0, 99), st.sampled_from([None, 1, 4]), st.data())
def test_no_token_is_repeated_or_lost(folder, job, seed, block_rows, data):
    history, seen, state = [job], Counter(), None
    with ds.config._changed(seed=seed, block_rows=block_rows):
        for _ in range(data.draw(st.integers(1, 3))):
            steps, world_size = data.draw(st.integers(0, 5)), data.draw(st.sampled_from([1, 2]))
            try:
                tokens, state = run(job, folder, state, steps, world_size)
                seen, history = seen + tokens, [*history, job]
            except ValueError as refusal:
                # Packs in a window are packed again from their rows, which takes the old steps.
                assert job.pack_window and "would have to be read again" in str(refusal)
            job = data.draw(jobs.changed(history[-1]))
        last = replace(history[-1], weights=tuple((name, 1) for name in NAMES))
        seen += run_to_the_end(last, folder, state)

    was_filtered = any(job.filters_sources or job.filters_mix for job in history)
    for name in NAMES:
        for file in last.files:
            for tokens in map(tokens_of, documents_in(name, file)):
                counts = {seen.pop(token, 0) for token in tokens}
                assert max(counts) <= PASSES
                if is_kept(tokens) or not was_filtered:
                    assert counts == {PASSES} if file in history[0].files else len(counts) == 1
    assert not seen
