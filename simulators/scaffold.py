"""Writing a working scene to start from."""

import json
import keyword
import re
import unicodedata
from importlib.resources import files
from pathlib import Path
from string import Template

from ..core.errors import InputError
from ..core.files import StrPath, atomic, output_file
from .loading import BUILT_IN

MAX_NAME = 48  # characters


def new_scene(name: str, out: StrPath | None = None, *, force: bool = False) -> Path:
    """Write a complete scene to start from, and return its path.

    Args:
        name: What files and results will call the scene.
        out: The .py file to write. By default it is named after the scene.
        force: Whether to replace a file that exists.

    Raises:
        InputError: If the name is not allowed, or the file exists or cannot be written.
    """
    name = " ".join(unicodedata.normalize("NFKC", name).split())
    words = re.findall(r"[^\W_]+", name)
    if not words or len(name) > MAX_NAME or not re.fullmatch(r"[\w .'-]+", name):
        raise InputError(
            f"A scene cannot be named {name!r}. Use up to {MAX_NAME} letters, digits, spaces, hyphens "
            "and underscores, and give the file as `out`."
        )
    if name.casefold() in BUILT_IN:
        raise InputError(f"{name!r} is a built-in scene, and results go by name. Choose another name.")
    path = Path(f"{'_'.join(words).lower()}.py" if out is None else out).expanduser()
    if path.is_dir() or path.suffix.lower() != ".py":
        raise InputError(f"A scene is a file whose name ends in .py, which {path} is not.")
    template = Template((files(__package__) / "assets" / "scaffold.py.txt").read_text(encoding="utf-8"))
    text = template.substitute(name=json.dumps(name, ensure_ascii=False), class_name=_class_name(words))
    with atomic(output_file(path, force=force)) as temporary:
        temporary.write_text(text, encoding="utf-8")
    return path


def _class_name(words: list[str]) -> str:
    """Capitalised words, which none of the scaffold's other names are."""
    joined = "".join(word.capitalize() for word in words)
    for candidate in (joined, f"Scene{joined}"):
        if candidate.isidentifier() and not keyword.iskeyword(candidate):
            return candidate
    return "MyScene"
