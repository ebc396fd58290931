"""Checks that explain themselves."""
