"""Samplers choose and order the rows of a random-access source, through its `sampler` argument."""

from .base import Sampler
from .fixed import SequentialSampler, SubsetSampler
from .random import (
    DistributedSampler,
    PKSampler,
    RandomSampler,
    SubsetRandomSampler,
    WeightedRandomSampler,
)

__all__ = [
    "DistributedSampler",
    "PKSampler",
    "RandomSampler",
    "Sampler",
    "SequentialSampler",
    "SubsetRandomSampler",
    "SubsetSampler",
    "WeightedRandomSampler",
]
