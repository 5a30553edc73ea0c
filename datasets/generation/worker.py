"""What a worker does, here or on a cluster, to make rows for a file that another process writes."""

import pickle
import secrets
import tempfile
import threading
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ...core.errors import CutShort, DolabError
from ...core.pool import portable
from ...simulators.loading import load_scene
from ..store.layout import Block
from .config import Config
from .parts import Parts
from .rows import RowMaker
from .scene_code import PortableScene, digest_of, files_of

_loaded = threading.local()
"""A PyBullet client serves one thread, so each thread keeps a scene of its own."""


@dataclass(frozen=True)
class WorkerSpec:
    """All that a worker needs to make the same rows as the writer would."""

    scene: PortableScene
    config: Config
    meaning: dict[str, Any]
    sample: Block
    """Some rows that the writer made, which the worker must be able to repeat."""
    name: str = field(default_factory=lambda: secrets.token_hex(8))

    def maker(self, path: Path | None = None) -> RowMaker:
        """Load the scene, from `path` if its file has been brought there."""
        source = self.scene.source
        try:
            found = path or (pickle.loads(source) if isinstance(source, bytes) else source)
        except (ImportError, AttributeError) as error:
            raise CutShort(
                f"A worker cannot import the scene {self.config.scene} ({error}). Pass the path of its .py "
                "file in place of its class."
            ) from error
        maker = RowMaker(load_scene(found, self.config.parameters), self.config)
        if not (
            digest_of(files_of(maker.scene)) == self.config.code
            and maker.header().meaning == self.meaning
            and maker.repeats(self.sample)
        ):
            raise CutShort(
                f"A worker's scene {self.config.scene} is not the one that this run began with. Its code "
                "must not change during a run, it must draw no random numbers of its own, and every machine "
                "needs the same version of dolab."
            )
        return maker


def load(spec: WorkerSpec) -> None:
    """Get this thread ready to make the spec's rows."""
    if getattr(_loaded, "name", None) == spec.name:
        return
    _loaded.name = _loaded.copy = None
    if spec.scene.files:
        _loaded.folder = tempfile.TemporaryDirectory(prefix="dolab-")
        _loaded.copy = spec.scene.unpack(Path(_loaded.folder.name).resolve())
    _loaded.maker, _loaded.name = spec.maker(_loaded.copy), spec.name


def save_span(spec: WorkerSpec, span: range, parts: Parts) -> float:
    """Save the rows as a part, and return the seconds that they took."""
    load(spec)
    started = time.perf_counter()
    parts.save(_loaded.maker.block(span))
    return time.perf_counter() - started


def make_span(spec: WorkerSpec, span: range) -> tuple[Block, float] | Exception:
    """For a machine that shares no disk with the writer: the rows and their seconds, or what went wrong."""
    try:
        load(spec)
        started = time.perf_counter()
        return _loaded.maker.block(span), time.perf_counter() - started
    except Exception as error:
        if isinstance(error, DolabError) and _loaded.copy:  # name the user's file, and not this copy of it
            error.args = (str(error).replace(str(_loaded.copy), spec.config.source),)
        return portable(error)
