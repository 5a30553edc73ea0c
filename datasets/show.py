"""Contact sheets: a file's pictures beside their labels."""

import math
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image, ImageDraw

from ..core.errors import InputError
from ..core.files import StrPath, atomic, output_file
from .fonts import font
from .store.design import Design
from .store.hdf5 import format_of
from .store.layout import LAYERS, SIDES, Array
from .store.pairs import PairsFile, open_pairs
from .store.row import Pair

MAX_ROWS = 64
MAX_BYTES = 10**9
"""Of memory. A sheet takes 8 bytes a pixel while it is made, and each frame of a GIF one more."""
LONGEST_SIDES = {"PNG": math.inf, "JPEG": 65_500, "WEBP": 16_383, "PDF": 65_500, "GIF": 65_535}  # pixels
PICTURE = 256  # pixels; smaller pictures are enlarged by a whole factor, so that their pixels stay honest
GAP, LINE = 14, 19
INK, FAINT, TARGET, EFFECT = "#1f2430", "#6b7280", "#c2410c", "#1d4ed8"
GOLDEN_HUE = 97  # of 256, so that neighbouring ids differ most
PLAY_MS, PAUSE_MS = 2500, 1500  # a GIF's motion, and its rest on the last frame
ACTIONS = {"hard": "do({})", "shift": "shift({})", "noise": "new noise({})", "none": "no intervention"}


class Panel(NamedTuple):
    pixels: Array
    lines: list[tuple[str, str]]
    """Its caption: each line with its colour."""


def show(path: StrPath, out: StrPath, *, rows: int = 8, force: bool = False) -> Path:
    """Save a contact sheet: the pictures of a file's first rows, beside their labels.

    Args:
        path: A data file or a suite.
        out: The picture to write. Its name ends in .png, .jpg, .webp or .pdf, or in .gif to play a
            file's frames of motion.
        rows: How many rows to show, from 1 to 64.
        force: Replace `out` if it exists.

    Returns:
        The picture's path.

    Raises:
        InputError: The file cannot be read, or `out` cannot be written.
    """
    if not 1 <= rows <= MAX_ROWS:
        raise InputError(f"A sheet shows from 1 to {MAX_ROWS} rows, not {rows}.")
    kind = Image.registered_extensions().get(Path(out).suffix.lower())
    if kind not in LONGEST_SIDES:
        raise InputError(f"Cannot save a sheet as {out}. End its name in .png, .jpg, .webp, .pdf or .gif.")
    with ExitStack() as stack:
        played: dict[str, Any] = {}
        if format_of(path) == "dolab-suite":
            from .suites.sheet import suite_sheet

            sheet = suite_sheet(path, rows)
        elif kind == "GIF":
            frames = _animation(pairs := stack.enter_context(open_pairs(path)), rows)
            sheet, count = next(frames), pairs.layout.frames
            durations = [PLAY_MS // count] * (count - 1) + [PAUSE_MS]
            played = {"save_all": True, "append_images": frames, "duration": durations, "loop": 0}
        else:
            pairs = stack.enter_context(open_pairs(path))
            sheet = _sheet(pairs, pairs[:rows], _stills, max(2 * PICTURE, pairs.min_size))
        if max(sheet.size) > LONGEST_SIDES[kind]:
            raise InputError(f"This sheet is too long for {kind}. Save it as .png, or give fewer `rows`.")
        destination = output_file(out, force=force)
        with atomic(destination) as temporary:
            sheet.save(temporary, kind, **played)
    return destination


def _sheet(
    pairs: PairsFile, rows: list[Pair], panels: Callable[[Pair], list[Panel]], largest: int, frames: int = 0
) -> Image.Image:
    if not pairs.size:
        raise InputError(
            f"{pairs.path} has no pictures. Read a row's text with dolab.open_pairs(...)[0].before.text."
        )
    side = pairs.size * math.ceil(PICTURE / pairs.size) if pairs.size < 192 else min(pairs.size, largest)
    cards = []
    for pair in rows:
        cards.append(card := _card(_title(pair, pairs.design), panels(pair), side))
        if len(rows) > (most := MAX_BYTES // (card.width * card.height * (8 + frames))):
            raise InputError(f"The sheet would take over 1 GB of memory. Give `rows={most}` or fewer.")
    width, height = max(card.width for card in cards) + 2 * GAP, max(card.height for card in cards) + GAP
    columns = min(len(cards), 1 if width > 3 * side or side > 2 * PICTURE else 2)
    top = 2 * GAP + 2 * LINE
    sheet = Image.new("RGB", (columns * width, top + math.ceil(len(cards) / columns) * height), "white")
    draw = ImageDraw.Draw(sheet)
    draw.text((GAP, GAP), f"{pairs.scene}, seed {pairs.seed}, {pairs.size} px", INK, font(16, bold=True))
    draw.text((GAP, GAP + LINE + 2), "Orange: the target. Blue: labels that change with it.", FAINT, font(13))
    for number, card in enumerate(cards):
        sheet.paste(card, (GAP + number % columns * width, top + number // columns * height))
    return sheet


def _animation(pairs: PairsFile, rows: int) -> Iterator[Image.Image]:
    """A sheet for each frame of the motion."""
    if not pairs.layout.frames:
        raise InputError(
            f"{pairs.path} has no frames of motion for a GIF. End the name in .png, or generate a scene that "
            "moves, with frames."
        )
    shown = pairs[:rows]

    def panels(frame: int, pair: Pair) -> list[Panel]:
        return [
            Panel(pairs.read(f"{side}/frames/image", (shown.index(pair), frame)), panel.lines)
            for side, panel in zip(SIDES, _sides(pair), strict=True)
        ]

    for frame in range(pairs.layout.frames):
        yield _sheet(pairs, shown, partial(panels, frame), 2 * PICTURE, pairs.layout.frames)


def _title(pair: Pair, design: Design) -> str:
    action = ACTIONS[design.intervention].format(", ".join(pair.targets))
    group = f", group {pair.group}" if design.counterfactuals > 1 else ""
    title = f"{pair.index} ({pair.split}{group}{'' if pair.clear else ', not clear'}): {action}"
    if pair.steps:
        title += ", 1 step" if pair.steps == 1 else f", {pair.steps} steps"
    if pair.evidence:
        title += "    " + ", ".join(f"{cause} → {effect}" for cause, effect in pair.edges)
    return title


def _sides(pair: Pair) -> list[Panel]:
    """Before and after, each over its labels."""
    changed = {name for name, label in pair.after.labels.items() if label != pair.before.labels[name]}
    changed |= {v.name for v in pair.unlabelled if pair.after.values[v.name] != pair.before.values[v.name]}
    colours = dict.fromkeys(changed, EFFECT) | dict.fromkeys(pair.targets, TARGET)
    listed = (pair.target, *pair.asked) if pair.intervention else pair.before.labels
    panels = []
    for view, highlights in ((pair.before, {}), (pair.after, colours)):
        amounts = {
            v.name: f" ({view.values[v.name]:z.{max(v.decimals, 0)}f})" for v in pair.variables if v.unit
        }
        lines = [
            (f"{name}: {view.labels[name]}{amounts.get(name, '')}", highlights.get(name, INK))
            for name in listed
        ]
        lines += [
            (f"{v.name}: {v.amount(view.values[v.name])}", highlights.get(v.name, INK))
            for v in pair.unlabelled
        ]
        panels.append(Panel(view.image, lines))
    return panels


def _stills(pair: Pair) -> list[Panel]:
    """Both sides, the layers and other views of the after side, and any evidence."""
    after = pair.after
    others = [(f"after: {name}", _coloured(after.read(name))) for name in LAYERS if name in after.extras]
    views = after.read("views/image") if "views/image" in after.extras else ()
    others += [(f"after: view {number}", pixels) for number, pixels in enumerate(views, 1)]
    others += [(f"evidence: {shown.name}", shown.image) for shown in pair.evidence]
    return _sides(pair) + [Panel(pixels, [(caption, FAINT)]) for caption, pixels in others]


def _coloured(layer: Array) -> Array:
    """A mask with a hue for each id, or a depth that is lighter where it is nearer. The backdrop is black."""
    if layer.dtype.kind == "f":
        ahead = layer < layer.max()
        near, far = layer.min(), layer.max(where=ahead, initial=layer.min())
        return np.where(ahead, np.interp(layer, (near, far), (255, 60)), 0).astype(np.uint8)
    brightness = np.where(layer > 0, 240, 0)
    hsv = np.dstack([layer * GOLDEN_HUE % 256, np.full(layer.shape, 170), brightness]).astype(np.uint8)
    return np.asarray(Image.frombytes("HSV", layer.shape, hsv.tobytes()).convert("RGB"))


def _card(title: str, panels: list[Panel], side: int) -> Image.Image:
    """One row's pictures, each over its caption."""
    height = LINE + 4 + side + 4 + LINE * len(panels[0].lines)
    card = Image.new("RGB", (len(panels) * (side + 6), height), "white")
    draw = ImageDraw.Draw(card)

    def write(place: tuple[int, int], text: str, colour: str, room: int, *, bold: bool = False) -> None:
        fonts = [font(size, bold=bold) for size in range(14 if bold else 13, 6, -1)]
        draw.text(
            place, text, colour, next((each for each in fonts if each.getlength(text) <= room), fonts[-1])
        )

    write((0, 0), title, INK, card.width, bold=True)
    for number, (pixels, lines) in enumerate(panels):
        resampling = Image.Resampling.NEAREST if side > len(pixels) else Image.Resampling.LANCZOS
        card.paste(Image.fromarray(pixels).resize((side, side), resampling), (number * (side + 6), LINE + 4))
        for line, (text, colour) in enumerate(lines):
            write((number * (side + 6), LINE + 8 + side + line * LINE), text, colour, side)
    return card
