"""A pushed puck sets others sliding. Had one not been there, which would have moved?

Places and headings on the table are complex numbers, and a puck is one unit wide.
"""

import cmath
import math
import random
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import pairwise
from typing import Any, NamedTuple

from .. import kit as dl

RINGED, MOVED, PUSHED = "ringed puck", "moved puck", "pushed puck"
PRESENCE = ("absent", "present")
COLOURS = {
    "B": "#52c98b", "C": "#f78fb3", "F": "#5cc8f5", "H": "#ffa04d",
    "K": "#b79af2", "M": "#c5e04b", "T": "#5fe0d0",
}  # fmt: skip
LETTERS = tuple(COLOURS)
UNDRAWN = len(LETTERS) - 1  # lettered pucks that stay still in the picture

RESOLUTION = 44
PIXEL = 1 / RESOLUTION
CLEARANCE = 1.2
"""The least distance from a puck's centre to another's, or to the path of one that misses it."""
RING_RUN, RING_TURN = (2.8, 3.3), (42, 52)  # to the ringed puck; degrees
AIM_ERROR = PIXEL / RING_RUN[0]  # radians
LAST_RUN = 0.8  # the least, of the lettered puck that ends a chain
OBVIOUS_KEPT = 0.2
"""Left to chance, half of the answers would end the tightest string of pucks. This share of those is kept."""
CHAIN_TRIES, STRAY_TRIES = 1000, 60
STRING_TURNS = [0.4 + 0.04 * k for k in range(30)]  # radians: each try at a place for a puck looks wider

SPEED = 6.0  # of the push, in units a second
LONGEST_STEP = 1 / 60  # seconds
OVERLAP = 0.1 * PIXEL  # time steps shrink before a collision, so that pucks overlap by no more than this
NEAR = 1.2 * SPEED * LONGEST_STEP  # two pucks with a wider gap cannot touch within a time step
PUCK_FRICTION = 0.01  # so little that two pucks do not rub; the table's makes up for it
STOPPED = 0.02  # units a second

TABLE, RIM, DOTS = "#35466b", "#222a3d", "#4a5c85"
PLAIN, RED, YELLOW = "#dfe4ee", "#ff4757", "#ffd60a"
HEIGHT = 0.24

Stretch = tuple[complex, complex]
Limits = tuple[float, float]


class Slide(NamedTuple):
    """A straight stretch of a puck's path."""

    puck: str
    start: complex
    end: complex


@dataclass(frozen=True)
class Chain:
    """Pucks that would strike one another in turn if they were alone on the table."""

    pucks: Sequence[complex]
    paths: Sequence[Stretch]
    """Every stretch that they, and the puck that starts them, would slide."""

    @cached_property
    def _bounded(self) -> list[tuple[complex, complex, float]]:
        """Each stretch with the radius about its start that it clears. Most chains fail at their end."""
        return [(start, end, abs(end - start) + CLEARANCE) for start, end in reversed(self.paths)]

    def misses(self, pucks: Sequence[complex]) -> bool:
        """Whether its pucks pass these by a safe distance."""
        for start, end, radius in self._bounded:
            for puck in pucks:
                if abs(puck - start) < radius:
                    share = ((puck - start) / (end - start)).real
                    nearest = start if share < 0 else end if share > 1 else start + share * (end - start)
                    if abs(puck - nearest) < CLEARANCE:
                        return False
        return True


@dataclass(frozen=True)
class Layout:
    pucks: Mapping[str, complex]
    """Where each starts, by its letter, its number, PUSHED or RINGED."""
    heading: complex
    reach: float
    """How far the push would carry a puck that met nothing."""

    def present(self, ringed: float) -> dict[str, complex]:
        return {name: place for name, place in self.pucks.items() if ringed or name != RINGED}

    def slides(self, ringed: float) -> Iterator[Slide]:
        """The motion in closed form, with each struck puck followed before its striker.

        It knows only collisions with pucks at rest in their first places. Layouts are made to have no others.
        """
        resting = self.present(ringed)
        moving = [(PUSHED, resting.pop(PUSHED), self.heading, self.reach)]
        while moving:
            puck, start, heading, reach = moving.pop()
            run, struck = reach, None
            for name, place in resting.items():
                offset = (place - start) / heading  # along its path, and aside
                if abs(offset.imag) < 1 and offset.real > 0:
                    touch = offset.real - math.sqrt(1 - offset.imag**2)
                    if touch < run:
                        run, struck = touch, name
            end = start + heading * run
            yield Slide(puck, start, end)
            if struck:
                place = resting.pop(struck)
                glance, onward = _collide(heading, place - end, reach - run)
                moving += [(puck, end, *glance), (struck, place, *onward)]


def _movers(slides: Iterable[Slide]) -> list[str]:
    return list(dict.fromkeys(slide.puck for slide in slides))


def _collide(heading: complex, normal: complex, reach: float) -> tuple[tuple[complex, float], ...]:
    """The heading and reach of the striker, then of the struck puck. Reach is shared as energy is."""
    sine = (heading / normal).imag
    return (normal * 1j * math.copysign(1, sine), reach * sine**2), (normal, reach * (1 - sine**2))


def _end_of_string(start: complex, plain: Sequence[complex], lettered: Sequence[complex]) -> complex:
    """The first lettered puck in a cluster that grows from `start` by its nearest neighbour."""
    gaps = {puck: abs(puck - start) for puck in (*plain, *lettered)}
    while (nearest := min(gaps, key=lambda puck: gaps[puck])) not in lettered:
        gaps = {puck: min(gap, abs(puck - nearest)) for puck, gap in gaps.items() if puck != nearest}
    return nearest


def _between(limits: Limits, rng: random.Random) -> float:
    return limits[0] + (limits[1] - limits[0]) * rng.random()


def _any_heading(rng: random.Random) -> complex:
    return cmath.rect(1, math.tau * rng.random())


class PucksParameters(dl.Parameters):
    steps: int = dl.parameter(4, "collisions, without the ringed puck, until a lettered puck moves", 1, 8)


class Pucks(dl.PuzzleScene):
    name = "pucks"
    resolution = RESOLUTION
    mask_names: Mapping[str, Sequence[str]] = {
        PUSHED: [],
        RINGED: [RINGED],
        **{letter: [MOVED] for letter in LETTERS},
        "numbered pucks": [],
        "paths": [MOVED],
    }
    Parameters = PucksParameters
    parameters: PucksParameters

    def __init__(self, parameters: Mapping[str, Any] | None = None) -> None:
        super().__init__(parameters)
        steps = max(self.parameters.steps, 2)
        self.side = 18 + 2 * ((steps - 1) // 2)
        self.reach = round(11 + 1.25 * steps)
        # A collision multiplies an error of heading by the run before it, so long chains have short runs.
        run = 0.55 + 1 / (steps - 1)
        self.runs = (0.75 * run, 1.25 * run)
        self.turns = (9 + 24 / steps, 29 + 16 / steps)  # degrees
        first = ((RING_RUN[1] + CLEARANCE, self.reach - 1.6 * self.parameters.steps), self.turns)
        self.links = [first, *[(self.runs, self.turns)] * (self.parameters.steps - 1)]
        self.camera = dl.Camera(
            centre=(self.side / 2, self.side / 2), width=1.06 * self.side + 1, elevation=90
        )

    def model(self) -> dl.SCM:
        moved = dl.Variable(MOVED, LETTERS, kind="categorical", target=False)
        return dl.SCM([dl.Variable(RINGED, PRESENCE, kind="categorical"), moved])

    def draw_puzzle(self, rng: random.Random) -> dl.Puzzle | None:
        heading = _any_heading(rng)
        start = self.side / 2 * (1 + 1j) - heading * (self.side / 2 - 1)
        links = [(RING_RUN, RING_TURN), ((1.5, 2.5), self.turns)]
        drawn = self._lay_chain(start, heading, links, rng)
        drawn = self._with_errors(drawn, heading) if drawn and self._stays_on_table(drawn) else None
        if not drawn or not (candidates := self._lay_candidates(start, heading, drawn, rng)):
            return None
        chains = candidates + self._lay_decoys(start, heading, drawn, candidates, rng)
        if len(chains) < UNDRAWN:
            return None
        lettered = [chain.pucks[-1] for chain in (*chains, drawn)]
        # Only now is one candidate made real, so the places of their lettered pucks cannot tell which.
        for real in (candidates[k] for k in dl.permutation(len(candidates), rng)):
            plain = self._lay_plain(drawn, real, chains, rng)
            obvious = _end_of_string(real.pucks[0], plain, lettered[:-1]) == real.pucks[-1]
            if self.parameters.steps == 1 or not obvious or rng.random() < OBVIOUS_KEPT:
                break
        else:
            return None
        pucks = {PUSHED: start, RINGED: drawn.pucks[0]}
        pucks |= zip(LETTERS, (lettered[k] for k in dl.permutation(len(lettered), rng)), strict=True)
        pucks |= {str(number): plain[k] for number, k in enumerate(dl.permutation(len(plain), rng), 1)}
        layout = Layout(pucks, heading, self.reach)
        return self._puzzle(layout, _readings(layout))

    def nudged(self, puzzle: dl.Puzzle, rng: random.Random) -> dl.Puzzle:
        layout: Layout = puzzle.layout
        pucks = {name: place + PIXEL * _any_heading(rng) for name, place in layout.pucks.items()}
        heading = layout.heading * cmath.rect(1, _between((-AIM_ERROR, AIM_ERROR), rng))
        return self._puzzle(Layout(pucks, heading, self.reach))

    def _puzzle(self, layout: Layout, readings: Sequence[dl.Reading] = ()) -> dl.Puzzle:
        def moved_puck(ringed_puck: float) -> float:
            return next(
                LETTERS.index(name) for name in _movers(layout.slides(ringed_puck)) if name in LETTERS
            )

        return dl.Puzzle(
            model=self.scm.altered({MOVED: moved_puck}),
            noise={RINGED: 1},
            target=RINGED,
            value=0,
            intervention="the yellow ringed puck had not been there, and the red puck had had the same push",
            asked=[MOVED],
            readings=readings,
            layout=layout,
        )

    def _lay_chain(
        self, start: complex, heading: complex, links: Iterable[tuple[Limits, Limits]], rng: random.Random
    ) -> Chain | None:
        """Put each puck where the last would strike it. A link is the limits of a run and of a turn."""
        pucks, paths, reach = [], list[Stretch](), float(self.reach)
        for (shortest, longest), (least, most) in links:
            run = shortest + (longest - shortest) * rng.random()
            turn = math.radians(least + (most - least) * rng.random())
            end = start + run * heading
            normal = heading * cmath.rect(1, turn if rng.random() < 0.5 else -turn)
            (aside, glance), (heading, reach) = _collide(heading, normal, reach - run)
            paths += (start, end), (end, end + glance * aside)
            start = end + normal
            pucks.append(start)
        paths.append((start, start + reach * heading))
        return Chain(pucks, paths) if reach >= LAST_RUN else None

    def _propose(self, start: complex, heading: complex, rng: random.Random) -> Chain | None:
        """A chain of the right length."""
        chain = self._lay_chain(start, heading, self.links, rng)
        is_short = chain and abs(chain.paths[-1][1] - chain.pucks[-1]) < 2 + 3 / self.parameters.steps
        return chain if is_short else None

    def _lay_candidates(
        self, start: complex, heading: complex, drawn: Chain, rng: random.Random
    ) -> list[Chain]:
        """Chains that the push could start, each of which leaves the others' last pucks alone."""
        candidates: list[Chain] = []
        taken = [drawn.pucks[-1]]
        for _ in range(CHAIN_TRIES):
            chain = self._propose(start, heading, rng)
            if (
                chain
                and all(abs(chain.pucks[-1] - puck) >= CLEARANCE for puck in taken)  # the quickest test
                and chain.misses(taken)
                and all(other.misses(chain.pucks[-1:]) for other in candidates)
                and self._is_out_of_the_way(chain, drawn)
                and (chain := self._with_errors(chain, heading))
                and chain.misses(taken)
            ):
                candidates.append(chain)
                taken.append(chain.pucks[-1])
            if len(candidates) == UNDRAWN:
                break
        return candidates

    def _lay_decoys(
        self, start: complex, heading: complex, drawn: Chain, candidates: Sequence[Chain], rng: random.Random
    ) -> list[Chain]:
        """Where too few candidates fit, chains that a slightly different push would start are added."""
        decoys: list[Chain] = []
        for attempt in range(CHAIN_TRIES):
            if len(candidates) + len(decoys) == UNDRAWN:
                break
            aside = cmath.rect(1, _between((-1, 1), rng) * attempt / CHAIN_TRIES)
            chain = self._propose(start, heading * aside, rng)
            if (
                chain
                and all(candidate.misses(chain.pucks[-1:]) for candidate in candidates)
                and all(abs(chain.pucks[-1] - decoy.pucks[-1]) >= CLEARANCE for decoy in decoys)
                and self._is_out_of_the_way(chain, drawn)
            ):
                decoys.append(chain)
        return decoys

    def _stays_on_table(self, chain: Chain) -> bool:
        return all(self._on_table(end) for _, end in chain.paths)

    def _is_out_of_the_way(self, chain: Chain, drawn: Chain) -> bool:
        return self._stays_on_table(chain) and drawn.misses(chain.pucks)

    def _with_errors(self, chain: Chain, heading: complex) -> Chain | None:
        """The chain with the paths that the worst errors of a pixel give it too. None if they break it.

        A collision reverses an error of heading, so errors add up when pucks move to alternate sides.
        """
        names = [PUSHED, *map(str, range(len(chain.pucks)))]
        runs, paths = chain.paths[::2], []
        for side in (1, -1):
            pucks = {
                name: place + side * (-1) ** k * 1j * PIXEL * (end - place) / abs(end - place)
                for k, (name, (place, end)) in enumerate(zip(names, runs, strict=True))
            }
            slides = list(Layout(pucks, heading * cmath.rect(1, side * AIM_ERROR), self.reach).slides(0))
            if _movers(slides) != names:
                return None
            # Other errors cost the collisions less energy, so leave room for longer slides.
            paths += [(start, start + 1.25 * (end - start)) for _, start, end in slides]
        return Chain(chain.pucks, [*paths, *chain.paths])

    def _lay_plain(
        self, drawn: Chain, real: Chain, chains: Sequence[Chain], rng: random.Random
    ) -> list[complex]:
        """The real chain's plain pucks, and a crowd as close as they are, so that they do not stand out."""
        lettered, plain = [chain.pucks[-1] for chain in chains], list(real.pucks[:-1])
        kept_clear = Chain([], [*real.paths, *drawn.paths])

        def fits(puck: complex) -> bool:
            for other in reversed(lettered + plain):
                if abs(puck - other) < CLEARANCE:
                    return False
            return self._on_table(puck) and kept_clear.misses([puck])

        # Every letter has the puck before it where that fits, and the same room as the real one has.
        tips = []
        for chain in chains:
            if chain is not real:
                before = list(filter(fits, chain.pucks[-2:-1]))
                plain += before
                tips.append(before[0] if before else chain.pucks[-1])
        ends = [run for chain in chains for run in chain.paths if abs(run[0] - chain.pucks[-1]) < CLEARANCE]
        kept_clear = Chain([], [*kept_clear.paths, *ends])
        for tip in tips:
            fork = real.pucks[int(rng.random() * len(real.pucks) / 2)]
            for _ in real.pucks:
                back, spacing = cmath.phase(fork - tip), (CLEARANCE, 0.8 + self.runs[1])
                places = (
                    tip + cmath.rect(_between(spacing, rng), back + _between((-turn, turn), rng))
                    for turn in STRING_TURNS
                )
                if puck := next(filter(fits, places), None):
                    plain.append(tip := puck)
        for _ in range(STRAY_TRIES):
            if fits(puck := self.side * complex(rng.random(), rng.random())):
                plain.append(puck)
        return plain

    def _on_table(self, place: complex) -> bool:
        return 1 <= place.real <= self.side - 1 and 1 <= place.imag <= self.side - 1

    def build(self, world: dl.World) -> None:
        side, middle = self.side, self.side / 2
        friction = SPEED**2 / (2 * self.reach * dl.GRAVITY)
        world.fix(
            dl.box((middle, middle, -0.15), (side, side, 0.3), TABLE), friction=friction / PUCK_FRICTION
        )
        world.mark(dl.box((middle, middle, -0.25), (side + 0.8, side + 0.8, 0.4), RIM))
        world.mark(_dots(side))
        # PyBullet would push overlapping pucks apart, which adds to their bounce.
        world.bullet.setPhysicsEngineParameter(contactERP=0)

    def stage(self, world: dl.World, state: dl.State) -> dict[str, float]:
        layout: Layout = state.layout
        places = layout.present(state[RINGED])
        bodies = {
            name: world.add(
                _puck(name),
                at=_point(place, 0),
                mass=1,
                friction=PUCK_FRICTION,
                restitution=1,
                turns=False,
                collision=dl.sphere((0, 0, 0.5), 0.5),
            )
            for name, place in places.items()
        }
        # A sleeping body costs nothing to step, and wakes when another comes near.
        asleep = world.bullet.ACTIVATION_STATE_ENABLE_SLEEPING | world.bullet.ACTIVATION_STATE_SLEEP
        for name in bodies.keys() - {PUSHED}:
            world.bullet.changeDynamics(bodies[name].id, -1, activationState=asleep)
        bodies[PUSHED].push(_point(SPEED * layout.heading, 0))
        paths, collisions = _play(world, bodies)
        for name, corners in paths.items():
            bodies[name].move(_point(places[name], 0))
            world.mark(dl.named("paths", _trail(corners, _colour(name))))
        aim = (places[PUSHED] + layout.heading * k / 3 for k in range(3 * self.side))
        world.mark(dl.spot(_point(dot, 0.004), 0.07, 0.07, RED) for dot in aim if self._on_table(dot))
        moved = [name for name in paths if name in LETTERS]
        if len(moved) != 1:
            return {MOVED: math.nan}  # which fails the row
        return {MOVED: LETTERS.index(moved[0]), dl.STEPS: collisions[moved[0]]}

    def describe(self, state: dl.State) -> str:
        layout: Layout = state.layout
        paths: dict[str, list[complex]] = {}
        for puck, start, end in layout.slides(state[RINGED]):
            paths.setdefault(puck, [start]).append(end)
        places, degrees = layout.present(state[RINGED]), math.degrees(cmath.phase(layout.heading)) % 360
        return "\n".join(
            [
                "Places are (x, y) in puck widths, with x to the right and y upward. The centres start at:",
                *(f"{name}: ({z.real:.2f}, {z.imag:.2f})" for name, z in places.items()),
                f"The red puck is pushed at {degrees:.1f} degrees anticlockwise from the x axis.",
                "The paths of the pucks that move are:",
                *(
                    f"{name}: " + " to ".join(f"({z.real:.1f}, {z.imag:.1f})" for z in corners)
                    for name, corners in paths.items()
                ),
            ]
        )

    def words(self) -> dl.Words:
        return dl.Words(
            "Pucks on a table are seen from above, each where it starts. The red puck is the pushed puck, "
            f"and the yellow one with a ring on it is the ringed puck. {len(LETTERS)} pucks have letters and "
            "the rest have numbers. Each puck that moves has its path drawn in its colour, with an outline "
            "where it strikes another and a faint disc where it stops. A line of red dots shows the "
            "direction of the push. The table's own dots are one puck width apart.",
            {
                RINGED: "whether the yellow puck with the ring is on the table",
                MOVED: "the letter of the one lettered puck that moves",
            },
            laws="All pucks have the same size and mass, and start at rest. Only the red puck is pushed. A "
            "puck slides in a straight line and strikes the first puck that its edge touches. The struck "
            "puck leaves along the line through their two centres at that moment, and the striker glances "
            f"off at a right angle to that line. Friction would stop the red puck after {self.reach} puck "
            "widths if it met nothing. Collisions are elastic: of the distance that the striker had left to "
            "slide, the struck puck gets the share cos²(a) and the striker keeps the rest, where a is the "
            "angle between the striker's path and that line. With or without the ringed puck, exactly one "
            "lettered puck moves.",
            aliases={MOVED: ("puck",)},
        )

    def laws(self) -> list[dl.Law]:
        return dl.built_in_laws("pucks")


def _play(world: dl.World, bodies: Mapping[str, dl.Body]) -> tuple[dict[str, list[complex]], dict[str, int]]:
    """Step until all is still. Returns each mover's corners, and how many collisions led to its moving."""
    names = {body: name for name, body in bodies.items()}
    places = {name: complex(*body.position()[:2]) for name, body in bodies.items()}
    paths, collisions, speeds = {PUSHED: [places[PUSHED]]}, {PUSHED: 0}, {PUSHED: SPEED}

    # Distances are measured again only once the pucks have slid far enough for some two to be near.
    slid, alone_until = 0.0, dict.fromkeys(bodies, 0.0)
    while speeds:
        time_step, near = LONGEST_STEP, set()
        for name in speeds:
            if slid >= alone_until[name]:
                here = places[name]
                gap = min([abs(here - place) for other, place in places.items() if other != name]) - 1
                time_step = min(time_step, max(gap, OVERLAP) / speeds[name])
                alone_until[name] = slid + gap - NEAR
                if gap < NEAR:
                    near.add(name)
        world.step(time_step, time_step=time_step)
        for name in list(speeds):
            last, places[name] = places[name], complex(*bodies[name].position()[:2])
            slid += abs(places[name] - last)
            speeds[name] = math.hypot(*bodies[name].velocity)
            for contact in world.contacts(bodies[name]) if name in near else ():
                if (struck := names.get(contact.second)) and struck not in paths:
                    paths[name].append(places[name])
                    paths[struck], collisions[struck] = [places[struck]], collisions[name] + 1
                    speeds[struck] = math.hypot(*bodies[struck].velocity)
            if speeds[name] < STOPPED:
                paths[name].append(places[name])
                del speeds[name]
    return paths, collisions


def _readings(layout: Layout) -> list[dl.Reading]:
    """The push, where each of the chain's last pucks lies from the one before, and the letter at its end."""
    pucks, chain = layout.pucks, _movers(layout.slides(0))
    letter = chain[-1]
    readings = [_bearing("push", "which way the red puck is pushed", layout.heading)]
    for name, (first, second) in zip(("first", "second", "third"), list(pairwise(chain))[-3:], strict=False):
        phrase = f"which way {_title(second)} lies from {_title(first)}"
        readings.append(_bearing(f"{name} direction", phrase, pucks[second] - pucks[first]))

    def lead(name: str) -> float:
        """How much nearer to this puck the chain's lettered puck is than any other."""
        others = min(abs(pucks[other] - pucks[name]) for other in LETTERS if other != letter)
        return others - abs(pucks[letter] - pucks[name])

    if lead(beside := max((name for name in pucks if name not in LETTERS), key=lead)) > 0.3:
        readings.append(
            dl.Reading("letter", f"the lettered puck nearest to {_title(beside)}", LETTERS, letter)
        )
    return readings


def _bearing(name: str, phrase: str, offset: complex) -> dl.Reading:
    """The choice is among the four axes or the four diagonals, whichever has the clearer answer."""
    eighths = round(cmath.phase(offset) / math.tau * 8) % 8
    points = ("east", "northeast", "north", "northwest", "west", "southwest", "south", "southeast")
    return dl.Reading(
        name, f"roughly {phrase}, with north at the top", points[eighths % 2 :: 2], points[eighths]
    )


def _title(name: str) -> str:
    return f"the {name}" if name in (PUSHED, RINGED) else f"puck {name}"


def _colour(name: str) -> str:
    return {PUSHED: RED, RINGED: YELLOW, **COLOURS}.get(name, PLAIN)


def _point(place: complex, height: float) -> tuple[float, float, float]:
    return place.real, place.imag, height


def _circle(centre: complex, radius: float, height: float) -> list[tuple[float, float, float]]:
    return [_point(centre + cmath.rect(radius, k * math.tau / 24), height) for k in range(25)]


@cache
def _puck(name: str) -> list[dl.Shape]:
    colour, top = _colour(name), HEIGHT + 0.02
    shapes = [
        dl.cylinder((0, 0, 0), (0, 0, HEIGHT), 0.5, dl.mix(colour, RIM, 0.18), finish="gloss"),
        dl.spot((0, 0, HEIGHT + 0.005), 0.82, 0.82, colour),
    ]
    if name == RINGED:
        shapes += dl.path(_circle(0, 0.24, top), 0.05, RIM, finish="paint")
    elif name == PUSHED:
        shapes.append(dl.spot((0, 0, top), 0.2, 0.2, "white"))
    elif name in LETTERS:
        shapes += dl.text(name, (0, 0, top), 0.46)
    else:
        return dl.named("numbered pucks", shapes, dl.text(name, (0, 0, top), 0.28, DOTS))
    return dl.named(name, shapes)


@cache
def _dots(side: int) -> list[dl.Shape]:
    return [dl.spot((x, y, 0.002), 0.09, 0.09, DOTS) for x in range(1, side) for y in range(1, side)]


def _trail(corners: Sequence[complex], colour: str) -> list[dl.Shape]:
    """A path with an arrowhead on each long stretch, an outline at each collision and a disc at its end."""
    shapes = [dl.spot(_point(corners[-1], 0.006), 1, 1, colour, 0.3)]
    shapes += dl.path([_point(corner, 0.02) for corner in corners], 0.04, colour, finish="paint")
    for corner in corners[1:-1]:
        shapes += dl.path(_circle(corner, 0.48, 0.02), 0.02, colour, finish="paint")
    for start, end in pairwise(corners):
        if (length := abs(end - start)) > 1.4:
            arrowhead = [length / 2 + corner for corner in (-0.1 + 0.2j, 0.18, -0.1 - 0.2j)]
            points = [_point(start + corner * (end - start) / length, 0.02) for corner in arrowhead]
            shapes += dl.path(points, 0.04, colour, finish="paint")
    return shapes
