"""File formats, each a small module on one base."""
