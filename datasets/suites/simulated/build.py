"""Making a simulated suite's groups, with scenes and their laws taking turns."""

from collections.abc import Callable, Iterator, Sequence

from ....core.errors import CheckFailed, InputError
from ....core.options import listed
from ....scm import stream
from ....scm.noise import permutation
from ....simulators.camera import check_picture
from ....simulators.law_scenes import NAMES as DEFAULT_SCENES
from ....simulators.law_scenes import plain_scene
from ....simulators.loading import load_scene, users_errors
from ....simulators.scene import Scene
from ....simulators.shapes import Style
from ..groups import WORLDS, Group, Irregularity, Simulation, file_name
from ..options import SuiteOptions
from ..suite import Contents
from .contrasts import Contrast, LawSampler
from .wording import wording_faults, write_prompts

VERSION = 2
"""Raise it whenever a seed would give other prompts, questions or pictures."""


def simulate_suite(options: SuiteOptions, progress: Callable[[int, int], None] | None = None) -> Contents:
    """Each group is simulated as it is asked for, so none has to wait in memory."""
    n, seed, style = options.n or 60, options.seed, options.style or "studio"
    size = 256 if options.size is None else options.size
    check_picture(style, size)
    scenes = [
        plain_scene(str(source)) if source in DEFAULT_SCENES else load_scene(source)
        for source in listed(options.scenes) or DEFAULT_SCENES
    ]
    names = [file_name(scene.name).casefold() for scene in scenes]
    for scene, name in zip(scenes, names, strict=True):
        if names.count(name) > 1:
            raise InputError(f"Two of the scenes are named {scene.name}. Give each once, or rename one.")
    samplers = [_samplers(scene) for scene in scenes]

    irregularities: dict[tuple[str, str], Irregularity] = {}  # one of a kind for each law

    def groups() -> Iterator[Group]:
        set_ups: set[str] = set()
        for index in range(n):
            turn, place = divmod(index, len(scenes))
            scene = scenes[place]
            sampler = _law_for(scene, samplers[place], seed, turn)
            with users_errors(scene):
                contrast = sampler.draw(stream(scene.name, scene.version, seed, "group", index), set_ups)
                faults = list(wording_faults(sampler, contrast))
            if contrast.set_up in set_ups:
                faults.append(("the scene has too few set-ups, so prompts repeat", f"from group {index} on"))
            set_ups.add(contrast.set_up)
            where = f"{scene.name}: {sampler.law.name}"
            for kind, detail in faults:
                irregularities.setdefault((kind, where), Irregularity(kind, where, "kept", detail))
            yield _group(scene.name, index, sampler, contrast, style, size)
            if progress:
                progress(index + 1, n)

    versions = [{"name": scene.name, "version": scene.version} for scene in scenes]
    config = {"version": VERSION, "n": n, "seed": seed, "size": size, "style": style, "scenes": versions}
    authorship = "computed from the scenes' causal models"
    return Contents("simulated", authorship, groups(), (), irregularities.values(), config)


def _samplers(scene: Scene) -> list[LawSampler]:
    with users_errors(scene):
        if not (laws := scene.laws()):
            raise InputError(
                f"The scene {scene.name} declares no altered laws. Return some from its `laws()` method, "
                "or leave it out of `scenes`."
            )
        return [LawSampler(scene, law) for law in laws]


def _law_for(scene: Scene, samplers: Sequence[LawSampler], seed: int, turn: int) -> LawSampler:
    """Each run of a scene's turns takes a seeded permutation of its laws."""
    run, place = divmod(turn, len(samplers))
    return samplers[permutation(len(samplers), stream(scene.name, scene.version, seed, "laws", run))[place]]


def _group(name: str, index: int, sampler: LawSampler, contrast: Contrast, style: Style, size: int) -> Group:
    scene, law = sampler.scene, sampler.law
    for world, observation in contrast.observations.items():
        if found := scene.disagreement(observation):
            raise CheckFailed(
                f"The simulator and the causal model of {scene.name} disagree in the {world} world of group "
                f"{index} ({law.name}): {found[1]}. The state was {dict(observation.state.values)}."
            )
    images = {world: scene.render(seen, style, size) for world, seen in contrast.observations.items()}
    if (images["ordinary"] == images["altered"]).all():
        raise CheckFailed(
            f"In the {style} style, {scene.name} does not show {law.name!r}. Use `style='flat'`."
        )
    values = {world: dict(contrast.observations[world].state.values) for world in WORLDS}
    return Group(
        discipline=name,
        id=str(index),
        category=law.name,
        prompts=write_prompts(sampler, contrast, f"{file_name(name)}/{index}"),
        simulation=Simulation(name, law.name, values, {world: contrast.labels[world] for world in WORLDS}),
        read_image=images.__getitem__,
        law=f"{name}/{law.name}",
    )
