"""Feedline's Ray executor beside Ray Data, on a local cluster of two nodes with one CPU each.

`jpeg` turns 100 KB photos into augmented 224x224 batches, and `python_map` spends a few hundred
microseconds of Python on each row. Ray Data reads Parquet, its fastest format, and decodes with
Pillow. Both deliver NumPy batches of 64 to the driver.
"""

import io
import logging
import sys
from functools import partial
from pathlib import Path

import harness
import numpy as np
from yardstick.workloads import MEAN, STD, heavy

PHOTOS, FILES, VECTORS, BATCH = 1024, 8, 10_000, 64


def write_photos(folder):
    import pyarrow as pa
    import pyarrow.parquet as pq
    from PIL import Image

    import feedline.dataset as ds

    def photo(rng):
        shapes = Image.fromarray(rng.integers(0, 256, (24, 32, 3), np.uint8)).resize((500, 375))
        grainy = np.clip(shapes + rng.normal(0, 16, (375, 500, 1)), 0, 255).astype(np.uint8)
        Image.fromarray(grainy).save(file := io.BytesIO(), "JPEG", quality=90)
        return file.getvalue()

    photos = [photo(np.random.default_rng(seed)) for seed in range(PHOTOS // FILES)]
    for number in range(FILES):
        labels = np.arange(len(photos)) + number * len(photos)
        pq.write_table(pa.table({"image": photos, "label": labels}), folder / f"{number}.parquet")
        with ds.TFRecordWriter(folder / f"{number}.tfrecord", photo_schema()) as writer:
            for image, label in zip(photos, labels, strict=True):
                writer.write({"image": np.frombuffer(image, np.uint8), "label": label})


def photo_schema():
    import feedline.dataset as ds

    schema = ds.Schema()
    schema.add_column("image", "uint8", [-1])
    schema.add_column("label", "int64", [])
    return schema


def vectors():
    return np.random.default_rng(0).random((VECTORS, 64), np.float32), np.arange(VECTORS)


def feedline_jpeg(folder):
    import feedline.dataset as ds

    steps = [
        ds.vision.RandomCropDecodeResize(224),
        ds.vision.RandomHorizontalFlip(),
        ds.vision.Normalize(MEAN, STD),
        ds.vision.HWC2CHW(),
    ]
    data = ds.TFRecordDataset(str(folder / "*.tfrecord"), photo_schema())
    return feedline_epochs(data.map(steps, "image"))


def feedline_python_map():
    import feedline.dataset as ds

    data = ds.NumpySlicesDataset(vectors(), ["x", "label"], shuffle=False)
    return feedline_epochs(data.map(heavy, "x", python_multiprocessing=True))


def feedline_epochs(data):
    batches = data.batch(BATCH).create_dict_iterator(output_numpy=True)
    return lambda: sum(len(batch["label"]) for batch in batches)


def augment(batch):
    from PIL import Image

    rng, images = np.random.default_rng(), np.empty((len(batch["image"]), 3, 224, 224), np.float32)
    for encoded, out in zip(batch["image"], images, strict=True):
        image = Image.open(io.BytesIO(encoded))
        image = image.resize((224, 224), Image.BILINEAR, random_box(rng, *image.size))
        out[:] = np.asarray(image)[:, :: rng.choice([1, -1])].transpose(2, 0, 1)
        out -= np.float32(MEAN)[:, None, None]
        out /= np.float32(STD)[:, None, None]
    return {"image": images, "label": batch["label"]}


def random_box(rng, width, height):
    while True:
        area, ratio = rng.uniform(0.08, 1) * width * height, (4 / 3) ** rng.uniform(-1, 1)
        w, h = round((area * ratio) ** 0.5), round((area / ratio) ** 0.5)
        if w <= width and h <= height:
            left, top = rng.integers(width - w + 1), rng.integers(height - h + 1)
            return left, top, left + w, top + h


def ray_data_jpeg(folder):
    import ray.data

    data = ray.data.read_parquet(sorted(map(str, folder.glob("*.parquet"))), shuffle="files")
    return ray_data_epochs(data.map_batches(augment, batch_size=BATCH))


def ray_data_python_map():
    import ray.data

    def heavy_batch(batch):
        return {"x": np.array([heavy(x) for x in batch["data"]])}

    data = ray.data.from_numpy(np.split(vectors()[0], FILES))
    return ray_data_epochs(data.map_batches(heavy_batch, batch_size=None))


def ray_data_epochs(data):
    def epoch():
        return sum(len(next(iter(b.values()))) for b in data.iter_batches(batch_size=BATCH))

    return epoch


def run():
    sys.path.append(str(Path(__file__).parent.parent))
    import feedline.dataset as ds
    from tests.integration.ray_cluster import loopback_cluster

    folder = harness.data_folder("ray_data", write_photos)
    with loopback_cluster(store_bytes=1 << 30):
        import ray.data

        ray.data.DataContext.get_current().enable_progress_bars = False
        logging.getLogger("ray.data").setLevel(logging.ERROR)
        ds.config.set_executor("ray")
        for title, rounds, ours, theirs in [
            ("jpeg", 1, feedline_jpeg(folder), ray_data_jpeg(folder)),
            ("python_map", 5, feedline_python_map(), ray_data_python_map()),
        ]:
            contestants = {"Feedline on Ray": ours, "Ray Data": theirs}
            rates = {name: partial(harness.rate, epoch, 2) for name, epoch in contestants.items()}
            harness.compare(title, rates, rounds)


if __name__ == "__main__":
    harness.main(run)
