"""A robot arm over three buttons, and the lights that they switch."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Literal

from .. import kit as dl

ARM, GREEN, BLUE, RED = "robot arm", "green light", "blue light", "red light"
LIGHTS = (GREEN, RED, BLUE)  # in the order of their buttons, from the left
BUTTONS = {light: light.replace("light", "button") for light in LIGHTS}
COLOURS = {GREEN: "#19d45a", RED: "#ff2e3a", BLUE: "#2f7bff"}
NAMES = {light: light.split()[0] for light in LIGHTS}  # of their colours
ARM_COLOURS = (("orange", "#ff8a1f"), ("yellow", "#f5c211"), ("white", "#eef0f4"))
DARK, STEEL = "#30343f", "#b9c0cc"

# The arm's value is a button's number, or 3 when it is raised, plus a fraction: how far across that button
# its finger is, or how far along the arc it hovers. It presses deepest at the middle of a button.
ARM_LABELS = (*(f"touching {light}" for light in LIGHTS), "not touching any light")
ARM_VALUES = dl.Spans(*((number + 0.25, number + 0.75) for number in range(4)))
RAISED = 3
# Other ways to say its labels. A colour takes the place of {}.
TOUCHING = ("touching {} button", "touching {}", "pressing {} button", "pressing {} light", "pressing {}")
NOT_TOUCHING = ("raised", "touching nothing", "not touching any button", "not pressing any button")
ON = 0.45  # the least brightness that counts as on
DIM, BRIGHT = (0.0, 0.2), (0.75, 1.0)

MIDDLE_X, SPACING = 1.7, 3.1
BUTTON_TOP, BUTTON_TRAVEL, TIP_RADIUS = 0.85, 0.35, 0.24
HOVER_HEIGHT = 3.6
LAMP_AHEAD = 4.9
BASE = (-4.7, 1.9, 0.0)
UPPER_ARM, FOREARM, HAND = 5.4, 5.3, 2.1
WRIST, TIP = 3, 4  # link numbers
REST = (-8.0, -25.0, -95.0, 0.0)  # degrees: waist, shoulder, elbow, wrist


def on_arc(x: float) -> tuple[float, float]:
    return x, 0.7 + 0.06 * (x - MIDDLE_X) ** 2


PLACES = {light: on_arc(MIDDLE_X + SPACING * (number - 1)) for number, light in enumerate(LIGHTS)}


def press(robot_arm: float, light: str) -> float:
    """How far down the arm holds a light's button, from 0 to 1."""
    number, fraction = divmod(robot_arm, 1.0)
    return 1 - 2 * abs(fraction - 0.5) if number == LIGHTS.index(light) else 0.0


def shade(on: bool, noise: float) -> float:
    low, high = BRIGHT if on else DIM
    return low + (high - low) * noise


def legible(pressed: float, feeds: tuple[float, ...], noise: float) -> float:
    """On when its button is pressed or a light that feeds it is on. Noise only shades on and off."""
    return shade(pressed > 0 or any(feed >= ON for feed in feeds), noise)


def beta(pressed: float, feeds: tuple[float, ...], noise: float) -> float:
    """CausalCircuit's equations. The noise is the light's quantile, which a counterfactual keeps."""
    from scipy.special import betaincinv

    mean = 0.2 + 0.6 * min(pressed + sum(feeds), 1.0)
    return float(betaincinv(5 * mean, 5 * (1 - mean), noise))


def arm_links() -> list[dl.Link]:
    trim = partial(dl.cylinder, solid=False, only="studio")

    def housing(radius: float, width: float) -> list[dl.Shape]:
        return [
            trim((0, -width, 0), (0, width, 0), radius, DARK, finish="gloss"),
            trim((0, -width - 0.06, 0), (0, -width, 0), radius * 0.55, STEEL, finish="metal"),
            dl.sphere((0, 0, 0), radius, DARK, solid=False, only="flat"),
            dl.sphere((0, 0, 0), radius * 0.45, STEEL, solid=False, only="flat"),
        ]

    def limb(length: float, radius: float) -> list[dl.Shape]:
        return [
            dl.rod((0, 0, 0), (0, 0, length * 0.62), radius, finish="gloss", solid=False),
            dl.rod((0, 0, length * 0.62), (0, 0, length), radius * 0.72, finish="gloss", solid=False),
            trim((0, 0, length * 0.6), (0, 0, length * 0.7), radius * 1.06, DARK, finish="gloss"),
        ]

    hand = [
        dl.cylinder((0, 0, 0.3), (0, 0, 1.05), 0.36, STEEL, finish="metal", solid=False),
        dl.rod((0, 0, 1.0), (0, 0, HAND), 0.16, DARK, finish="metal", solid=False),
    ]
    return [
        dl.Link(
            [dl.cylinder((0, 0, 0), (0, 0, 1.1), 0.95, finish="gloss", solid=False)],
            at=(0, 0, 0.45),
            axis=(0, 0, 1),
        ),
        dl.Link([*limb(UPPER_ARM, 0.56), *housing(0.85, 0.75)], at=(0, 0, 1.5)),
        dl.Link([*limb(FOREARM, 0.45), *housing(0.7, 0.62)], at=(0, 0, UPPER_ARM)),
        dl.Link([*hand, *housing(0.5, 0.46)], at=(0, 0, FOREARM)),
        dl.Link([dl.sphere((0, 0, 0), TIP_RADIUS, DARK, finish="gloss")], at=(0, 0, HAND), joint="fixed"),
    ]


class CircuitParameters(dl.Parameters):
    mechanism: Literal["legible", "beta"] = dl.parameter(
        "legible", "a pressed button always lights its lamp, or CausalCircuit's noisy equations"
    )


class Circuit(dl.Scene):
    name = "circuit"
    camera = dl.Camera(centre=(0, 3.15), width=15.4, elevation=30, flat_depth=0.6)
    appearance: Mapping[str, dl.Choice] = {"arm colour": dl.Choice(1, 1, 1)}
    mask_names: Mapping[str, Sequence[str]] = {name: [name] for name in (ARM, *LIGHTS)} | {
        button: [] for button in BUTTONS.values()
    }
    Parameters = CircuitParameters
    parameters: CircuitParameters

    @property
    def rule(self) -> Callable[[float, tuple[float, ...], float], float]:
        return legible if self.parameters.mechanism == "legible" else beta

    def model(self) -> dl.SCM:
        rule = self.rule

        def light(name: str, feeds: tuple[str, ...] = ()) -> dl.Variable:
            def brightness(arm: float, *fed: float, noise: float) -> float:
                return rule(press(arm, name), fed, noise)

            return dl.Variable(
                name,
                ("off", "on"),
                mechanism=brightness,
                parents=(ARM, *feeds),
                noise=dl.Uniform(0, 1),
                range=(0, 1),
                boundaries=(ON,),
                min_change=0.3,
                interventions=dl.Spans(DIM, BRIGHT) if rule is legible else None,
            )

        arm = dl.Variable(
            ARM,
            ARM_LABELS,
            range=(0, 4),
            boundaries=(1, 2, 3),
            noise=ARM_VALUES,
            interventions=ARM_VALUES,
            min_change=0.5,
        )
        return dl.SCM([arm, light(GREEN), light(BLUE), light(RED, (GREEN, BLUE))])

    def admits(self, values: Mapping[str, float]) -> bool:
        return True  # the arm is in frame wherever it goes

    def build(self, world: dl.World) -> None:
        world.mark(dl.box((0, -1.0, -0.25), (13.2, 9.4, 0.5), "#59627a"))
        world.mark(dl.cylinder(BASE, (*BASE[:2], 0.45), 1.4, DARK, finish="gloss"))
        self.buttons = {}
        for light, (x, y) in PLACES.items():
            trace = dl.mix(COLOURS[light], "#59627a", 0.35)
            world.mark(
                dl.box((x, y - LAMP_AHEAD / 2, 0.005), (0.22, LAMP_AHEAD, 0.004), trace, finish="paint"),
                dl.cylinder((x, y, 0), (x, y, 0.3), 1.15, STEEL, finish="metal"),
                dl.cylinder((x, y - LAMP_AHEAD, 0), (x, y - LAMP_AHEAD, 0.4), 0.75, STEEL, finish="metal"),
            )
            cap = dl.cylinder(
                (0, 0, 0.3), (0, 0, BUTTON_TOP), 0.88, dl.mix(COLOURS[light], "black", 0.12), finish="gloss"
            )
            self.buttons[light] = world.add(dl.named(BUTTONS[light], cap), at=(x, y, 0))
        self.arm = world.add(at=BASE, links=arm_links())
        self.arm.name = ARM

    def _pose(self, value: float) -> None:
        number, fraction = divmod(value, 1.0)
        if number == RAISED:
            finger = (*on_arc(MIDDLE_X + (fraction - 0.5) * 4 * SPACING), HOVER_HEIGHT)
        else:
            light = LIGHTS[int(number)]
            x, y = PLACES[light]
            finger = (x + fraction - 0.5, y, BUTTON_TOP - BUTTON_TRAVEL * press(value, light))
        wrist = (finger[0], finger[1], finger[2] + TIP_RADIUS + HAND)
        waist, shoulder, elbow, _ = self.arm.reach(WRIST, wrist, REST)
        self.arm.set_joints(waist, shoulder, elbow, -180 - shoulder - elbow)  # the hand points straight down

    def stage(self, world: dl.World, state: dl.State) -> dict[str, float]:
        self._pose(state[ARM])
        self.arm.paint(ARM_COLOURS[int(state.noise["arm colour"])][1])
        finger_x = self.arm.position(TIP)[0]
        measured = {ARM: RAISED + 0.5 + (finger_x - MIDDLE_X) / (4 * SPACING)}
        shown: dict[str, float] = {}
        for light in (GREEN, BLUE, RED):
            x, y = PLACES[light]
            depth = max(0.0, -world.gap(self.arm, self.buttons[light], within=0.01))
            if depth > 0:
                self.buttons[light].move((x, y, -depth))
                measured[ARM] = LIGHTS.index(light) + 0.5 + finger_x - x
            feeds = (shown[GREEN], shown[BLUE]) if light == RED else ()
            measured[light] = self.rule(depth / BUTTON_TRAVEL, feeds, state.noise[light])
            shown[light] = level = state[light] if light in state.forced else measured[light]
            bulb = dl.lamp((x, y - LAMP_AHEAD, 1.1), 0.85, COLOURS[light], on=level >= ON, brightness=level)
            world.mark(dl.named(light, bulb))
        return measured

    def words(self) -> dl.Words:
        rule = (
            "A light is on when the arm presses its button. The red light is also on when the green light "
            "or the blue light is on. Otherwise a light is off."
        )
        if self.rule is beta:
            rule = (
                "Pressing a light's button makes it brighter, and the red light also grows brighter with "
                "the green and blue lights. Brightness is noisy, so a light can be on or off by chance."
            )
        arm = "which light's button the arm's finger is pressing, if it is not raised clear of them all"
        bulbs = {x: f"the {NAMES[x]} bulb, which glows when on and is dark when off" for x in LIGHTS}
        presses = {f"touching {x}": f"the arm presses the {NAMES[x]} button" for x in LIGHTS}
        return dl.Words(
            "A robot arm stands on a board with three round buttons: green, red and blue from left to "
            "right. In front of each button is a bulb, the light of the same colour.",
            {ARM: arm, **bulbs},
            laws=rule,
            aliases={
                ARM: ("arm", "robot", "robot arm position", "robotic arm"),
                **{light: (f"{name} lamp", f"{name} bulb") for light, name in NAMES.items()},
            },
            label_aliases={
                ARM: {
                    **{f"touching {x}": tuple(form.format(NAMES[x]) for form in TOUCHING) for x in LIGHTS},
                    ARM_LABELS[RAISED]: NOT_TOUCHING,
                },
                **{light: {"on": ("lit", "glowing"), "off": ("unlit", "dark")} for light in LIGHTS},
            },
            phrases={
                ARM: {**presses, ARM_LABELS[RAISED]: "the arm is raised and presses nothing"},
                **{
                    light: {"on": f"the {name} bulb glows", "off": f"the {name} bulb is dark"}
                    for light, name in NAMES.items()
                },
            },
        )

    def laws(self) -> list[dl.Law]:
        return dl.built_in_laws("circuit")
