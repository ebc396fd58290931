"""torchvision's decoder and v2 transforms on uint8 tensors, in a `DataLoader`'s workers."""

import torch
from torch.utils.data import DataLoader, Dataset
from torchvision import io, tv_tensors
from torchvision.transforms import v2

from . import common as c

torch.set_num_threads(1)
MEAN, STD = (torch.tensor(each)[:, None, None] for each in (c.MEAN, c.STD))
CROP = [v2.RandomResizedCrop(c.SIDE, antialias=False), v2.RandomHorizontalFlip()]


class Mapped(Dataset):
    def __init__(self, function, rows):
        self.function, self.rows = function, rows

    def __len__(self):
        return len(self.rows)

    def __getitem__(self, index):
        return self.function(self.rows[index])


def collate(rows):
    images, *targets = zip(*rows, strict=True)
    return torch.stack(images), *targets


def epochs(function, rows, size, last=lambda image: None):
    """Bytes cross over from the workers, which is cheaper, and become floats here."""
    options = {"num_workers": c.WORKERS, "persistent_workers": True, "collate_fn": collate}
    loader = DataLoader(Mapped(function, rows), size, shuffle=True, **options)

    def epoch():
        for images, *targets in loader:
            floats = torch.empty(images.shape)
            for image, out in zip(images, floats, strict=True):
                last(out.copy_(image).sub_(MEAN).div_(STD))
            yield floats, *targets

    return epoch


def classified(folder, steps, **options):
    chain = v2.Compose([io.read_file, io.decode_jpeg, *steps])
    return epochs(lambda path: (chain(path),), c.paths(folder), c.BATCH, **options)


def crop(folder):
    return classified(folder, CROP)


def augment(folder):
    steps = [*CROP, v2.ColorJitter(c.JITTER, c.JITTER, c.JITTER), v2.RandAugment()]
    return classified(folder, steps, last=v2.RandomErasing(c.ERASED_SHARE, inplace=True))


def detection(folder):
    resize = v2.RandomResizedCrop(c.DETECTION_SIDE, c.DETECTION_SCALE, antialias=False)
    steps = v2.Compose([resize, CROP[1], v2.SanitizeBoundingBoxes()])

    def load(row):
        path, boxes, labels = row
        image = io.decode_jpeg(io.read_file(path))
        boxes = tv_tensors.BoundingBoxes(boxes, format="XYXY", canvas_size=image.shape[1:])
        image, target = steps(image, {"boxes": boxes, "labels": torch.from_numpy(labels)})
        return image, target["boxes"].numpy(), target["labels"].numpy()

    return epochs(load, c.objects(folder), c.DETECTION_BATCH)
