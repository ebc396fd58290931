"""Train a small NumPy classifier on handwritten digits, read from TFRecord files.

The images are from "Optical Recognition of Handwritten Digits" by E. Alpaydin and C. Kaynak (UCI
Machine Learning Repository, CC BY 4.0).
"""

import time
from pathlib import Path

import numpy as np
from tqdm import tqdm

import feedline.dataset as ds

DATA = Path(__file__).resolve().parent.parent / "testdata" / "digits"
EPOCHS = 30
BATCH_SIZE = 32
LEARNING_RATE = 0.2


def digits(split: str, shuffle: bool) -> ds.Dataset:
    """Every record's checksums are verified, and every value is checked against the schema."""
    files = sorted(DATA.glob(f"{split}-*.tfrecord"))
    data = ds.TFRecordDataset(files, DATA / "schema.json", shuffle=shuffle)
    return data.batch(BATCH_SIZE).map(to_pixels, "image").with_output("numpy")


def to_pixels(images: np.ndarray) -> np.ndarray:
    return images.reshape(len(images), 64) / np.float32(16)


class Classifier:
    """One hidden layer, trained by gradient descent on the cross-entropy."""

    def __init__(self, width: int = 64) -> None:
        random = np.random.default_rng(0)
        self.inner = random.normal(0, 0.15, (64, width)).astype(np.float32)
        self.outer = random.normal(0, 0.15, (width, 10)).astype(np.float32)

    def hidden(self, pixels: np.ndarray) -> np.ndarray:
        return np.maximum(pixels @ self.inner, 0)

    def predict(self, pixels: np.ndarray) -> np.ndarray:
        return (self.hidden(pixels) @ self.outer).argmax(axis=1)

    def learn(self, pixels: np.ndarray, labels: np.ndarray) -> float:
        """Take one step, and return the loss before it."""
        hidden = self.hidden(pixels)
        scores = hidden @ self.outer
        chances = np.exp(scores - scores.max(axis=1, keepdims=True))
        chances /= chances.sum(axis=1, keepdims=True)
        right = np.eye(10, dtype=bool)[labels]
        step = (chances - right) * (LEARNING_RATE / len(labels))
        self.inner -= pixels.T @ (step @ self.outer.T * (hidden > 0))
        self.outer -= hidden.T @ step
        return float(-np.log(chances[right]).mean())


def main() -> None:
    ds.config.set_seed(0)
    train, test = digits("train", shuffle=True), digits("test", shuffle=False)
    model = Classifier()

    rows, start = 0, time.perf_counter()
    with tqdm(total=EPOCHS * len(train), desc="Training", unit="batch") as progress:
        for _ in range(EPOCHS):
            for pixels, labels in train:  # Each loop is a new epoch, in a new order.
                loss = model.learn(pixels, labels)
                rows += len(labels)
                progress.set_postfix(loss=f"{loss:.3f}", refresh=False)
                progress.update()
    seconds = time.perf_counter() - start

    hits = np.concatenate([model.predict(pixels) == labels for pixels, labels in test])
    print(f"Held-out accuracy: {hits.mean():.1%} of {len(hits)} images")
    print(f"Speed: {rows / seconds:,.0f} rows/s, training included")


if __name__ == "__main__":
    main()
