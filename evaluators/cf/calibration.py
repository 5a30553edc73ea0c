"""The pictures that test a judge, and the measures of how well it tells them apart.

Each simulated group gives a right picture and a wrong one, the ordinary world's. Near misses are harder: both
pictures after a change that should not matter, and a picture whose outcome is right but whose causes are not.
"""

import io
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np
import PIL.Image
import PIL.ImageEnhance
from numpy.typing import NDArray

from ...datasets.suites.groups import NEAR_MISS, Group
from ..report.blocks import grouped
from .intervals import mean_estimate
from .metrics import ROUNDING, image_score, passes
from .records import JudgedImage, PromptEntry
from .scores import PairScores, Part

JPEG_QUALITY = 30
SATURATION = 0.8
WARM_LIGHT = (1.0, 0.96, 0.9)  # the gains of red, green and blue
CHANGED_CAUSES = "changed_causes"
PAIR_METRICS = {
    "tells_apart": "scores the right image higher",
    "ties": "scores both alike",
    "passes_right": "passes the right image",
    "passes_wrong": "passes the wrong image",
    "right_score": "mean score of the right image",
    "wrong_score": "mean score of the wrong image",
}
_WORLDS = {"right": "altered", "wrong": "ordinary"}

_Pair = tuple[JudgedImage, JudgedImage]
"""The right picture and the wrong one."""


def _recompressed(image: PIL.Image.Image) -> PIL.Image.Image:
    image.save(saved := io.BytesIO(), "JPEG", quality=JPEG_QUALITY)
    return PIL.Image.open(saved)


def _resized(image: PIL.Image.Image) -> PIL.Image.Image:
    return image.resize((image.width * 2 // 3, image.height * 2 // 3), PIL.Image.Resampling.LANCZOS)


def _recoloured(image: PIL.Image.Image) -> PIL.Image.Image:
    """Paler and warmer. Hues stay near their names, since questions speak of "the red ball"."""
    pale = np.asarray(PIL.ImageEnhance.Color(image).enhance(SATURATION))
    return PIL.Image.fromarray(np.rint(pale * WARM_LIGHT).astype(np.uint8))


EDITS: dict[str, Callable[[PIL.Image.Image], PIL.Image.Image]] = {
    "recompressed": _recompressed,
    "resized": _resized,
    "recoloured": _recoloured,
}


def pair_entries(group: Group) -> list[PromptEntry]:
    """The group's L2 questions, once for the right picture and once for the wrong one."""
    entry = PromptEntry.of(group, "L2")
    return [replace(entry, name=f"{entry.name}_{side}", category=side) for side in _WORLDS]


def near_miss_entries(group: Group) -> Iterator[PromptEntry]:
    right, wrong = pair_entries(group)
    for edit in EDITS:
        yield from (replace(each, name=f"{each.name}_{edit}", diagnostic=edit) for each in (right, wrong))
    if NEAR_MISS in group.worlds:
        yield replace(wrong, name=f"{wrong.name}_{CHANGED_CAUSES}", diagnostic=CHANGED_CAUSES)


def world_shown(entry: PromptEntry) -> str:
    """The world whose reference image a calibration's entry shows."""
    return NEAR_MISS if entry.diagnostic == CHANGED_CAUSES else _WORLDS[entry.category]


def picture_shown(group: Group, entry: PromptEntry) -> NDArray[np.uint8]:
    pixels = group.reference(world_shown(entry))
    edit = EDITS.get(entry.diagnostic)
    return np.asarray(edit(PIL.Image.fromarray(pixels))) if edit else pixels


def summarize_calibration(scored: Sequence[list[JudgedImage]]) -> PairScores:
    """`scored` holds each group's two pictures, and each near miss alone, that have all their scores."""
    plain = {unit[0].entry.group: (unit[0], unit[1]) for unit in scored if not unit[0].entry.diagnostic}
    scenes, dimensions = grouped(plain.values(), lambda pair: pair[0].entry.discipline), defaultdict(list)
    for pair in plain.values():
        for name in dict.fromkeys(mark.dimension for mark in pair[0].marks if mark.weight):
            dimensions[name].append(pair)
    near_misses = [unit[0] for unit in scored if unit[0].entry.diagnostic and unit[0].entry.group in plain]
    return PairScores(
        **vars(_told_apart(list(plain.values()))),
        by_discipline={name: _told_apart(scenes[name]) for name in sorted(scenes)},
        by_dimension={name: _told_apart(pairs, name) for name, pairs in dimensions.items()},
        near_misses={kind: _told_apart(pairs) for kind, pairs in _paired(near_misses, plain).items()},
    )


def _paired(near_misses: Sequence[JudgedImage], plain: dict[str, _Pair]) -> dict[str, list[_Pair]]:
    """Each wrong near miss, with the right picture after the same edit or, for changed causes, as it is."""
    rights = {(i.entry.group, i.entry.diagnostic): i for i in near_misses if i.entry.category == "right"}
    rights |= {(group, CHANGED_CAUSES): right for group, (right, _) in plain.items()}
    pairs = defaultdict(list)
    for wrong in near_misses:
        group, kind = wrong.entry.group, wrong.entry.diagnostic
        if wrong.entry.category == "wrong" and (group, kind) in rights:
            pairs[kind].append((rights[group, kind], wrong))
    return pairs


def pair_metrics(right: JudgedImage, wrong: JudgedImage, dimension: str | None = None) -> dict[str, float]:
    """The `PAIR_METRICS` of one right picture and its wrong one."""
    high, low = (
        image_score([x for x in each.marks if dimension in (None, x.dimension)]) for each in (right, wrong)
    )
    values = high > low + ROUNDING, abs(high - low) <= ROUNDING, passes(high), passes(low), high, low
    return dict(zip(PAIR_METRICS, values, strict=True))


def _told_apart(pairs: Sequence[_Pair], dimension: str | None = None) -> Part:
    rows, laws = [pair_metrics(*x, dimension) for x in pairs], [right.entry.cluster for right, _ in pairs]
    metrics = {name: mean_estimate([row[name] for row in rows], laws) for name in PAIR_METRICS}
    return Part(metrics=metrics, n=len(pairs))
