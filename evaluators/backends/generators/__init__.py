"""Generators: whatever turns a prompt, or a picture and an instruction, into an image."""
