"""Feedline's own file format. docs/record-format.md specifies it, and defines the terms here."""
