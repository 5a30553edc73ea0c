"""Everything that needs a prompt, a scorer or a model."""

KIND_FOLDERS = ("horizon", "vlm", "cf", "editing")
"""The folders that each hold a kind of run. See runs/kinds.py."""
