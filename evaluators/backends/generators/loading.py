"""Loading a generator by its name, and the two baseline generators."""

from collections.abc import Iterable, Iterator, Sequence

from ....core.errors import InputError, unknown
from ....datasets.store.layout import Array
from ....datasets.suites.groups import Group
from ...cf.records import PromptEntry
from ...runs.folder import Json
from ..options import ModelOptions
from .images import encode
from .protocol import Generator, ImageReply, ImageRequest, ImageSettings
from .python import PythonGenerator

_FORMS = {
    "diffusers": "diffusers:ID_OR_FOLDER",
    "openai": "openai:NAME",
    "folder": "folder:DIR",
    "python": "python:FILE.py:OBJECT",
    "baseline": "baseline:reference|prior",
}
BASELINES = ("reference", "prior")


def split_generator(generator: object) -> tuple[str, str]:
    """Its kind and its name. A callable has no name."""
    if not isinstance(generator, str):
        return "python", ""
    kind, colon, name = generator.strip().partition(":")
    if not colon:
        raise InputError(
            f"The generator {generator!r} has no kind. Write one of: {', '.join(_FORMS.values())}."
        )
    if kind == "hf":
        raise InputError(f"hf: models read images and do not draw them. Did you mean diffusers:{name}?")
    if kind not in _FORMS:
        raise unknown("kind of generator", kind, _FORMS)
    if not name:
        raise InputError(f"The generator {generator!r} has no name. Write {_FORMS[kind]}.")
    return kind, name


def load_generator(
    generator: object, settings: ImageSettings, options: ModelOptions, groups: Sequence[Group]
) -> Generator:
    """Any generator but `folder:`, which makes no images. Weights are loaded at the first request."""
    kind, name = split_generator(generator)
    if kind == "diffusers":
        from .diffusers import DiffusersGenerator

        return DiffusersGenerator(name, settings, options)
    if kind == "openai":
        from .openai import OpenAIGenerator

        return OpenAIGenerator(name, settings, options)
    if kind == "python":
        return PythonGenerator(name or generator, settings, options.revision)
    if name not in BASELINES:
        raise unknown("baseline generator", name, BASELINES)
    settings.refuse(f"baseline:{name}")
    return SimulatorGenerator(f"baseline:{name}", groups)


def need_simulated(groups: Iterable[Group], what: str) -> None:
    if not all(group.simulation for group in groups):
        raise InputError(
            f"{what} needs the simulator's images, and this suite has none. "
            "Build one that has: dolab cf build simulated -o SUITE.h5"
        )


class SimulatorGenerator:
    """The suite's own images: `reference` shows the world asked for, and `prior` the ordinary one."""

    def __init__(self, name: str, groups: Sequence[Group]) -> None:
        need_simulated(groups, name)
        self._name = name
        self._groups = {group.key: group for group in groups}

    def identity(self) -> Json:
        return {"model": self._name}

    def notes(self) -> Json:
        return {}

    def picture(self, group: Group, entry: PromptEntry) -> Array:
        is_ordinary = entry.level == "L1" or self._name == "baseline:prior"
        return group.reference("ordinary" if is_ordinary else "altered")

    def draw(self, requests: Iterable[ImageRequest]) -> Iterator[tuple[ImageRequest, ImageReply]]:
        for request in requests:
            pixels = self.picture(self._groups[request.entry.group], request.entry)
            yield request, ImageReply(encode(pixels))

    def close(self) -> None:
        """It holds nothing."""
