"""Generators: whatever turns a prompt into an image."""
