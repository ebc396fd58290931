"""The recipes of docs/media.md, on real files in tar shards."""

import io
import re
import tarfile
from pathlib import Path

import av
import numpy as np
import pytest
import soundfile

import feedline.dataset as ds
from tests.dataset.vision.pictures import encoded, photo

PAGE = Path(__file__).parents[2] / "docs" / "media.md"
ROWS = 8


def tone(row):
    return np.sin(np.arange(1000 + 100 * row) * (row + 1) / 50).astype(np.float32) / 2


def flac(row):
    soundfile.write(file := io.BytesIO(), tone(row), 16_000, format="FLAC")
    return file.getvalue()


def mp4(row):
    """Each frame is one grey level, ten times its number."""
    with av.open(file := io.BytesIO(), "w", format="mp4") as container:
        stream = container.add_stream("mpeg4", rate=10, width=64, height=48)
        for number in range(12 + row):
            pixels = np.full((48, 64, 3), 10 * number, np.uint8)
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, format="rgb24")))
        container.mux(stream.encode())
    return file.getvalue()


def write_shards(name, extension, content):
    for shard in range(2):
        with tarfile.open(f"{name}-{shard}.tar", "w") as archive:
            for row in range(shard, ROWS, 2):
                for member, data in {extension: content(row), "cls": b"%d" % row}.items():
                    info = tarfile.TarInfo(f"{row}.{member}")
                    info.size = len(data)
                    archive.addfile(info, io.BytesIO(data))


@pytest.fixture
def recipes(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("NO_ALBUMENTATIONS_UPDATE", "1")
    write_shards("speech", "flac", flac)
    write_shards("video", "mp4", mp4)
    write_shards("photos", "jpg", lambda row: encoded(photo()))
    names = {"__name__": "__main__"}
    exec("\n".join(re.findall(r"```py\n(.*?)```", PAGE.read_text(), re.DOTALL)), names)
    return names


def rows(data):
    return list(data.unbatch().create_dict_iterator(num_epochs=1, output_numpy=True))


def test_audio(recipes):
    found = rows(recipes["audio"])
    assert sorted(row["cls"] for row in found) == list(range(ROWS))
    for row in found:
        samples, padding = np.split(row["samples"], [row["length"]])
        np.testing.assert_allclose(samples, tone(row["cls"]), atol=1e-4)
        assert not padding.any()


def test_video(recipes):
    assert [row["clip"].shape for row in rows(recipes["video"])] == [(8, 3, 32, 32)] * ROWS
    ds.testing.check_resume(recipes["video"])
    ds.config.set_seed(0)
    clips = ds.WebDataset("video-*.tar", columns_list=["mp4"]).map(recipes["clip"]).batch(4)
    numbers = np.rint([row["mp4"].mean(axis=(1, 2, 3)) / 10 for row in rows(clips)])
    assert (np.diff(numbers) == 1).all() and len(set(numbers[:, 0])) > 2


def test_albumentations_draws_anew_for_each_row_in_any_worker(recipes):
    def results(**workers):
        ds.config.set_seed(0)
        data = ds.NumpySlicesDataset({"image": [photo()] * ROWS}, shuffle=False)
        data = data.map(recipes["distorted"], **workers).batch(4)
        return [row["image"].tobytes() for row in rows(data)]

    in_processes = results(num_parallel_workers=2, python_multiprocessing=True)
    assert in_processes == results() and len(set(in_processes)) == ROWS
    assert [row["jpg"].shape for row in rows(recipes["photos"])] == [(32, 32, 3)] * ROWS
