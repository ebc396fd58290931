"""The immutable tree that users build, and the ways to read it."""
