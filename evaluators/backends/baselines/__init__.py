"""Answerers that show what a score means."""
