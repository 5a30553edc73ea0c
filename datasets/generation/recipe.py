"""Generating every file of a recipe."""

from dataclasses import replace
from pathlib import Path

from ...core.errors import InputError, within
from ...core.files import output_file, writable_folder
from ...core.options import keywords
from ..store.pairs import PairsFile
from .config import other_settings
from .disk_space import check_room
from .existing import ExistingFile
from .generate import carry_out
from .options import FileOptions, RecipeOptions, Work
from .recipe_file import read_recipe
from .request import FileRequest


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

    for request in requests:
        if request.path in unfinished:
            carry_out(request, replace(options.part(Work), progress=advance))
        elif request.parts.folder.is_dir():
            carry_out(request, Work())  # only tidies up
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
