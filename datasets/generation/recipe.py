"""Recipes: TOML files that describe a folder of generated files."""

import os
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

from ...core.errors import InputError, unknown, within
from ...core.files import StrPath, check_room, output_file, writable_folder
from ...core.options import fields_of, keywords
from ...core.text import read_toml
from ..store.pairs import PairsFile
from .config import other_settings
from .existing import ExistingFile
from .generate import carry_out
from .options import FileOptions, RecipeOptions, Work
from .request import FileRequest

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


@keywords(RecipeOptions)
def generate_recipe(options: RecipeOptions) -> list[PairsFile]:
    """Generate the files of a recipe. All are checked before any is begun, and finished ones are kept.

    Options that are given replace the recipe's in every file.

    Returns:
        The files in the recipe's order, open for reading.

    Raises:
        InputError: The recipe or an argument is wrong, or another file is in the way.
        CheckFailed: As for `generate`.
    """
    folder, force = Path(options.out).expanduser(), options.force
    if folder.suffix.lower() == ".h5":
        raise InputError(f"A recipe writes several files, so give a folder to write in, not {folder}.")
    requests, unfinished = [], set()
    needs = []  # for each unfinished file, the bytes of the file and of its missing parts
    for name, file in read_recipe(options.recipe).items():
        path = folder / f"{name}.h5"
        with within(f"{options.recipe}, [files.{name}]"):
            request = _request(path, file, options)
            if request.new_rows and (request.extended or not _is_finished(request, force)):
                missing = len(request.new_rows) - sum(map(len, request.usable_parts(force=force)))
                needs.append((request.row_bytes * len(request.config.rows), request.row_bytes * missing))
                unfinished.add(path)
        requests.append(request)
    if unfinished:
        finals, parts = zip(*needs, strict=True)
        stale = sum(file.stat().st_size for request in requests for file in request.parts.temporaries())
        check_room(writable_folder(folder) / "*.h5", sum(finals), max(parts), reclaimed=stale)

    earlier, total = 0, sum(len(request.config.rows) for request in requests)

    def advance(done: int, _: int) -> None:
        if options.progress:
            options.progress(earlier + done, total)

    with options.pool() as pool:
        for request in requests:
            if request.path in unfinished:
                carry_out(request, replace(options.part(Work), progress=advance), pool)
            elif request.parts.folder.is_dir():
                carry_out(request, Work(), pool)  # only tidies up
            earlier += len(request.config.rows)
    advance(0, total)
    return [PairsFile(request.path) for request in requests]


def _request(path: Path, file: FileOptions, options: RecipeOptions) -> FileRequest:
    chosen = options.given(FileOptions)
    chosen["parameters"] = {**(file.parameters or {}), **(options.parameters or {})}
    file = replace(file, **chosen)
    request = FileRequest.to_create(path, file, options.shard)
    if not (options.extend and path.exists()):
        return request
    # What the recipe leaves out is at its default, and not the old file's.
    config = request.config
    return FileRequest.to_extend(path, replace(file, n=config.n, parameters=config.parameters), options.shard)


def _is_finished(request: FileRequest, force: bool) -> bool:
    """Whether the requested file is there already. Any other file in its place is refused, unless forced."""
    if not request.path.exists() or request.is_written():
        return request.path.exists()
    if force or request.path.is_dir():
        output_file(request.path, force=True)
        return False
    try:
        found = other_settings(
            ExistingFile.of(request.path).config.file_settings, request.config.file_settings
        )
        reason = f"its {found}" if found else "the scene or the renderer has changed since"
    except InputError:
        reason = "it is no sound pairs file"
    raise InputError(
        f"{request.path} already exists, and is not what the recipe makes: {reason}. Choose another folder, "
        "replace it with `force=True`, or grow it to a larger n with `extend=True`."
    )
