"""Compiled inner loops. Policy stays in Python."""
