"""The users' own code in the everyday workloads, which is the same for every contestant.

Libraries are imported where they are used, since no environment has them all.
"""

from __future__ import annotations

from functools import cache

import numpy as np
from workloads import WORKLOADS, folder

GROUP_ROWS = 32_768
JSONL_TYPES = {"label": "int64", "source": "int32", "score": "float32"}
END_OF_TEXT, PADDING, TEXTS_A_CALL, SHORTEST_TEXT = 50_256, -1, 256, 200
JITTER, ERASING_CHANCE = 0.4, 0.25
HERTZ, WINDOW, STRIDE, BANDS = 16_000, 400, 160, 80


def is_long(text: str) -> bool:
    return len(text) >= SHORTEST_TEXT


@cache
def tokenizer():
    import tokenizers

    return tokenizers.Tokenizer.from_file(str(folder("text") / "gpt2/tokenizer.json")).compile()


def tokenize(texts: list[str]) -> list[np.ndarray]:
    documents = []
    for encoding in tokenizer().encode_batch(texts):
        ids = np.from_dlpack(encoding.ids_dlpack)
        documents.append(document := np.empty(len(ids) + 1, np.int32))
        document[:-1], document[-1] = ids, END_OF_TEXT
    return documents


@cache
def _window_and_bands() -> tuple[np.ndarray, np.ndarray]:
    """A Hann window, and triangles that are evenly spaced on the mel scale."""
    mels = np.log1p(np.linspace(0, HERTZ / 2, WINDOW // 2 + 1) / 700)
    distances = mels[:, None] / mels[-1] * (BANDS + 1) - np.arange(1, BANDS + 1)
    return np.float32(np.hanning(WINDOW)), np.float32(np.maximum(1 - np.abs(distances), 0))


def log_mel(path: str) -> np.ndarray:
    import soundfile
    from scipy.fft import rfft

    window, bands = _window_and_bands()
    sound = soundfile.read(path, dtype="float32")[0]
    bins = rfft(np.lib.stride_tricks.sliding_window_view(sound, WINDOW)[::STRIDE] * window)
    return np.log((np.square(bins.real) + np.square(bins.imag)) @ bands + np.float32(1e-6))


def padded_clips(rows: list[tuple[np.ndarray, int]]) -> dict[str, np.ndarray]:
    frames = np.array([len(mel) for mel, _ in rows])
    mels = np.zeros((len(rows), frames.max(), BANDS), np.float32)
    for at, (mel, _) in enumerate(rows):
        mels[at, : len(mel)] = mel
    return {"mel": mels, "frames": frames, "label": np.array([label for _, label in rows])}


class Clips:
    def __init__(self, paths: list[str]) -> None:
        self.paths = paths

    def __len__(self) -> int:
        return len(self.paths)

    def __getitem__(self, at: int) -> tuple[np.ndarray, int]:
        return log_mel(self.paths[at]), at


class Samples:
    """A PyTorch user's dataset: a tensor of 150 KB, with a label and some text."""

    def __len__(self) -> int:
        return WORKLOADS["torch_dataset"].rows

    def __getitem__(self, at: int) -> dict[str, object]:
        import torch

        x = np.random.default_rng(at).random(WORKLOADS["torch_dataset"].row_shape, np.float32)
        return {"x": torch.from_numpy(x), "label": at, "path": f"{at}.npy", "note": f"sample {at}"}
