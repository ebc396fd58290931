"""Sources of labelled images."""

from .classic import Cifar10Dataset, Cifar100Dataset, MnistDataset
from .coco import CocoDataset
from .folder import ImageFolderDataset

__all__ = ["Cifar10Dataset", "Cifar100Dataset", "CocoDataset", "ImageFolderDataset", "MnistDataset"]
