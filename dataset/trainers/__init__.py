"""Pipelines in the forms that PyTorch, and the trainers built on it, expect."""
