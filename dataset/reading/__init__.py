"""The ways to read a tree, and to ask about it."""
