"""Reading a recipe: a TOML file that describes a folder of generated files."""

import os
import re
from pathlib import Path
from typing import Any

from ...core.errors import InputError, unknown, within
from ...core.files import StrPath
from ...core.options import fields_of
from ...core.text import read_toml
from .options import FileOptions

FORMAT, FORMAT_VERSION = "dolab-recipe", 1
SHIPPED = {path.stem: path for path in sorted((Path(__file__).parents[1] / "recipes").glob("*.toml"))}
SHARED_KEYS = [name for name in fields_of(FileOptions) if name not in ("scene", "parameters")]
"""What the top of a recipe may set for all of its files."""
_FILE_NAME = re.compile(r"\w([\w .+=-]*[\w+=-])?")


def is_recipe(source: object) -> bool:
    """Whether this is the path of a TOML file, or the name of a recipe that comes with dolab."""
    if not isinstance(source, str | os.PathLike):
        return False
    return os.fspath(source).lower().endswith(".toml") or os.fspath(source) in SHIPPED


def read_recipe(source: StrPath) -> dict[str, FileOptions]:
    """Each file's options, by its name without .h5."""
    if not is_recipe(source):
        raise InputError(f"{unknown('recipe', os.fspath(source), SHIPPED)} Or give a .toml file's path.")
    path = SHIPPED.get(os.fspath(source)) or Path(source).expanduser()
    shared = read_toml(path)
    with within(path):
        tables = _take_tables(shared)
    files: dict[str, FileOptions] = {}
    for heading, table in tables.items():
        name = heading.removesuffix(".h5")
        with within(f"{path}, [files.{heading}]"):
            if not isinstance(table, dict):
                raise InputError("It must be a table with that heading.")
            if not _FILE_NAME.fullmatch(name):
                raise InputError(f"{name!r} cannot be a file's name. Use letters, digits, spaces, - and _.")
            if name.casefold() in map(str.casefold, files):
                raise InputError(f"Two files would be called {name}.h5 where case is ignored. Rename one.")
            files[name] = FileOptions.of_table(name, shared | table, path.parent)
    return files


def _take_tables(recipe: dict[str, Any]) -> dict[str, Any]:
    """Take the files' tables and the format out of a recipe, and check the keys that are left."""
    name, version = recipe.pop("format", FORMAT), recipe.pop("format_version", FORMAT_VERSION)
    if name != FORMAT or type(version) is not int:
        raise InputError(f'Its format must be "{FORMAT}", with a whole number as format_version.')
    if version > FORMAT_VERSION:
        raise InputError(f"Its format_version, {version}, is newer than this dolab reads. Upgrade dolab.")
    tables = recipe.pop("files", None)
    for key in recipe:
        if key not in SHARED_KEYS:
            raise unknown("key", key, [*SHARED_KEYS, "files"])
    if not isinstance(tables, dict) or not tables:
        raise InputError("It names no files. Give each a table, as in [files.pendulum].")
    return tables
