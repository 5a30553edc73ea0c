"""From what the user calls a generator to one that draws."""

from ....core.errors import InputError
from ..loading import split_kind
from ..options import ModelOptions
from .options import ImageOptions
from .protocol import Generator
from .python import PythonGenerator

_FORMS = {
    "diffusers": "diffusers:ID_OR_FOLDER",
    "openai": "openai:NAME",
    "folder": "folder:DIR",
    "python": "python:FILE.py:OBJECT",
    "baseline": "baseline:NAME",
}


def split_generator(generator: object, role: str = "generator") -> tuple[str, str]:
    """Its kind and its name. A callable has no name."""
    if not isinstance(generator, str):
        return "python", ""
    if (name := generator.strip().removeprefix("hf:")) != generator.strip():
        raise InputError(f"hf: models read images and do not draw them. Did you mean diffusers:{name}?")
    return split_kind(generator, role, _FORMS)


def load_generator(generator: object, settings: ImageOptions, options: ModelOptions) -> Generator | None:
    """The model that draws, whose weights are loaded at the first request.

    It is None for `folder:` and `baseline:`, whose images only the kind of run can name.
    """
    kind, name = split_generator(generator)
    if kind == "diffusers":
        from .diffusers import DiffusersGenerator

        return DiffusersGenerator(name, settings, options)
    if kind == "openai":
        from .openai import OpenAIGenerator

        return OpenAIGenerator(name, settings, options)
    if kind == "python":
        return PythonGenerator(name or generator, settings, options.revision)
    settings.refuse_unused(f"{kind}:")
    return None
