"""Training the probe once for each scene, style and size, and keeping it. This module needs torch."""

import hashlib
import json
import logging
import zipfile
from pathlib import Path

import numpy as np
import torch

from .....core.files import atomic, cache_folder, writable_folder
from .....datasets.generation.scene_code import digest_of, files_of
from .....simulators.scene import Scene
from .....simulators.shapes import Style
from . import network as probe_network
from . import training_data
from .network import Network, train
from .training_data import LARGEST_RENDER, quantities_of, training_pictures

PICTURES = 4000
STEPS = 800
KEY_PICTURES = 12
_log = logging.getLogger(__name__)


def trained_network(scene: Scene, style: Style, size: int) -> Network:
    """The cached network, or else a new one."""
    quantities = quantities_of(scene.scm)
    path = writable_folder(cache_folder() / "probes") / f"{_key(scene, style, size)}.npz"
    try:
        with np.load(path) as stored, torch.random.fork_rng(devices=[]):
            network = Network(quantities).to(memory_format=torch.channels_last)
            network.load_state_dict({name: torch.from_numpy(stored[name]) for name in stored})
    except (OSError, EOFError, ValueError, RuntimeError, zipfile.BadZipFile):  # not there, or damaged
        _log.warning("Training the probe for %s. This takes about a minute, once.", scene.name)
        network = train(quantities, *training_pictures(scene, style, size, PICTURES), STEPS)
        with atomic(path) as temporary, temporary.open("wb") as file:
            np.savez(file, **{name: weights.numpy() for name, weights in network.state_dict().items()})
    return network.eval()


def _key(scene: Scene, style: Style, size: int) -> str:
    """A hash of all that decides the network. The first pictures stand for the sampler and the renderer."""
    settings = [scene.name, scene.version, scene.parameters.model_dump(mode="json"), style]
    settings += [min(size, LARGEST_RENDER), PICTURES, STEPS, torch.__version__, digest_of(files_of(scene))]
    key = hashlib.sha256(json.dumps(settings, sort_keys=True).encode())
    for module in (training_data, probe_network):
        key.update(Path(str(module.__file__)).read_bytes())
    for array in training_pictures(scene, style, size, KEY_PICTURES):
        key.update(array.tobytes())
    return key.hexdigest()[:32]
