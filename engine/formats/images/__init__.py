"""Labelled images: folders of classes, and the files of MNIST and CIFAR."""
