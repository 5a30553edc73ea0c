"""Which of a suite's prompts a run has, where their images come from, and how many there are of each."""

from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ...core.errors import InputError
from ...datasets.suites.groups import DENOMINALIZATION, Group, Item, in_turns
from ...datasets.suites.suite import Suite
from ..backends.generators.folder import ExistingImages, FolderGenerator
from ..backends.generators.images import IMAGES_FOLDER, read_bytes
from ..backends.generators.protocol import Drawn, Generator, ImageReply, ImageRequest
from ..runs.folder import read_run_file
from .config import CF_RUN
from .options import PromptOptions
from .records import PromptEntry
from .run import CFRun


@dataclass(frozen=True)
class Selection:
    groups: list[Group]
    entries: list[PromptEntry]
    unjudgeable: list[str]
    """The keys of the groups and diagnostic items that lack a prompt or its questions."""

    def with_samples(self, samples: Callable[[PromptEntry], int]) -> "Selection":
        return replace(self, entries=[replace(entry, samples=samples(entry)) for entry in self.entries])


@dataclass(frozen=True)
class Source:
    generator: Generator
    selection: Selection
    settings: Mapping[str, Any]
    """The keys of run.json that decide the images, besides the suite and the generator."""
    seed: int = 0
    name: str | None = None
    """The label that the generator had in an earlier run."""
    is_paid: bool = False
    """Whether its generator charges by the token."""


def select(suite: Suite, limit: int | None, diagnostics: bool, first: Collection[str] = ()) -> Selection:
    """`limit` groups spread over the disciplines, with their rewordings, and as many rules and pairings.

    The groups whose keys are `first` are taken before any other.
    """
    if diagnostics and not suite.items:
        raise InputError(f"{suite.path} has no diagnostics. Leave out `diagnostics`.")
    every = list(suite)
    keys = {group.key for group in sorted(in_turns(every), key=lambda x: x.key not in first)[:limit]}
    chosen = [group for group in every if group.key in keys]
    groups = [group for group in chosen if group.judgeable]
    unjudgeable = [group.key for group in chosen if not group.judgeable]
    if not groups:
        raise InputError(
            f"None of the {len(chosen)} groups chosen from {suite.path} has questions at every level. "
            "Raise `limit`, or add assessment points to its source and build it again."
        )
    entries = [PromptEntry.of(group, level) for group in groups for level in group.prompts]
    for item in _items(suite.items, keys, limit) if diagnostics else ():
        prompt, discipline = item.prompt, item.category if item.diagnostic == DENOMINALIZATION else ""
        if prompt.judgeable:
            asked = prompt.image, item.group, discipline, "", prompt.text, prompt.questions
            entries.append(PromptEntry(*asked, item.diagnostic, item.category))
        else:
            unjudgeable.append(item.key)
    return Selection(groups, entries, unjudgeable)


def _items(items: Iterable[Item], keys: Collection[str], limit: int | None) -> Iterable[Item]:
    seen: dict[str, dict[str, int]] = {}
    for item in items:
        places = seen.setdefault(item.diagnostic, {})
        place = places.setdefault(item.group, len(places))
        if limit is None or (item.group in keys if item.diagnostic == DENOMINALIZATION else place < limit):
            yield item


def folder_source(folder: Path, suite: Suite, asked: PromptOptions, had: Collection[str]) -> Source:
    """Images made elsewhere. A prompt has as many samples as were asked for, or else as were found."""
    chosen = select(suite, asked.limit, asked.diagnostics, had)
    # Matched against the whole suite, so that `limit` cannot change which prompt a file belongs to.
    generator = FolderGenerator(folder, _image_paths(suite), [entry.name for entry in chosen.entries])
    chosen = chosen.with_samples(lambda entry: asked.samples or generator.samples(entry.name))
    return Source(generator, chosen, asked.identity(), asked.seed)


def _image_paths(suite: Suite) -> dict[str, list[str]]:
    """The paths that each prompt's image may have in CF-World's layout, whose first folders are optional."""
    paths = {}
    for name in (prompt.image for group in suite for prompt in group.prompts.values()):
        parts = name.split("/")
        paths[name] = ["/".join(parts[start:]) for start in range(len(parts))]
    for name in (item.prompt.image for item in suite.items):
        # Only its first folder tells a diagnostic's image from a group's, so that one must be there.
        first, *rest = name.split("/")
        paths[name] = [name, "/".join([first, *rest[-2:]])]
    return paths


def run_at(folder: Path) -> Path | None:
    """The CF run whose folder, or folder of images, this is."""
    for candidate in (folder, folder.parent) if folder.name == IMAGES_FOLDER else (folder,):
        with suppress(InputError):  # images made elsewhere may come with another program's run.json
            if read_run_file(candidate)["format"] == CF_RUN.name:
                return candidate
    return None


def run_source(folder: Path, suite: Suite, asked: PromptOptions, had: Collection[str]) -> Source:
    """An earlier run's images, for another judge. What is not asked for otherwise is as that run had it."""
    generator = RunImages(run := CFRun(folder))
    earlier, rewriter = run.config.prompts, run.config.rewriter
    diagnostics = asked.diagnostics or earlier.diagnostics
    asked = replace(asked, limit=asked.limit or earlier.limit, seed=earlier.seed, diagnostics=diagnostics)
    chosen = select(suite, asked.limit, diagnostics, had or run.chosen)
    chosen = chosen.with_samples(lambda entry: generator.samples(entry, asked.samples))
    settings = asked.identity() | {"rewriter": rewriter and rewriter.model_dump()}
    return Source(generator, chosen, settings, asked.seed, run.config.name)


class RunImages(ExistingImages):
    """What the earlier run failed to draw stays a failure here."""

    def __init__(self, run: CFRun) -> None:
        self._run = run
        self._drawings = {image.key: image.drawing for image in run.images}
        self._entries = {entry.name: entry for entry in run.entries}

    def samples(self, entry: PromptEntry, asked: int | None) -> int:
        """How many images of a prompt to take, once the earlier run is known to have them."""
        earlier = self._entries.get(entry.name)
        if earlier is None or earlier.prompt != entry.prompt or (asked or 0) > earlier.samples:
            raise InputError(
                f"{self._run.folder} has no images of the prompt {entry.name} as this run asks for it. "
                "Give the suite that it was made from, and no higher `limit` or `samples` than it had."
            )
        return asked or earlier.samples

    def identity(self) -> dict[str, Any]:
        return self._run.config.generator.model_dump() | {"images_from": str(self._run.folder.resolve())}

    def notes(self) -> dict[str, Any]:
        return self._run.config.generator_notes.model_dump(exclude_unset=True)

    def draw(self, requests: Iterable[ImageRequest]) -> Drawn:
        folder = self._run.folder
        for request in requests:
            drawing = self._drawings[request.name, request.sample]
            if drawing is None or (drawing.path and not (folder / drawing.path).is_file()):
                cause = f"{folder} lacks this image. Run the command that made it again."
                yield request, ImageReply(status="failed", error=cause)
                continue
            if drawing.rewritten_prompt:
                request = replace(request, prompt=drawing.rewritten_prompt, is_rewritten=True)
            data = read_bytes(folder, drawing) if drawing.path else b""
            kept = (drawing.seed, drawing.cut, drawing.revised_prompt, drawing.error)
            yield request, ImageReply(data, drawing.status, *kept)

    def hashes(self, name: str) -> list[str]:
        samples = self._entries[name].samples if name in self._entries else 0
        drawings = (self._drawings[name, sample] for sample in range(samples))
        return [drawing.sha256 if drawing else "" for drawing in drawings]
