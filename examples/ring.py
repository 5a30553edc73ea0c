"""A scene with steps. Seven lamps stand in a ring, and the light moves on by one place in each step."""

import math

import dolab as dl

PLACES = ["one", "two", "three", "four", "five", "six", "seven"]


class Ring(dl.PuzzleScene):
    name = "ring"
    camera = dl.Camera(centre=(0, 0), width=10, elevation=90)  # from above
    resolution = 20  # pixels to a scene unit, so pictures are 200 px

    class Parameters(dl.Parameters):
        steps: int = dl.parameter(3, "moves of the light", 1, 50)

    def model(self):
        first = dl.Variable("first lamp", PLACES, kind="categorical")
        return dl.SCM([first, dl.Variable("last lamp", PLACES, kind="categorical", target=False)])

    def draw_puzzle(self, rng):
        order, (lit, other, *_) = dl.permutation(7, rng), dl.permutation(7, rng)

        def last(first_lamp):
            return order[(order.index(first_lamp) + self.parameters.steps) % 7]

        return dl.Puzzle(
            model=self.scm.altered({"last lamp": last}),
            noise={"first lamp": lit},
            target="first lamp",
            value=other,
            intervention=f"lamp {PLACES[other]} had been lit first",
            asked=["last lamp"],
            readings=[dl.Reading("top lamp", "the number of the lamp at the top", PLACES, PLACES[order[0]])],
            layout=order,
        )

    def build(self, world):
        world.mark(dl.box((0, 0, -0.1), (9, 9, 0.2), "lightgray"))

    def stage(self, world, state):
        for place, number in enumerate(state.layout):
            x, y = math.sin(place * math.tau / 7), math.cos(place * math.tau / 7)
            world.mark(dl.lamp((2.4 * x, 2.4 * y, 0.5), 0.5, "red", on=number == state["first lamp"]))
            world.mark(dl.text(str(number + 1), (3.7 * x, 3.7 * y, 0), 0.7))
        # A real scene measures both of these in PyBullet.
        end = state.layout.index(state["first lamp"]) + self.parameters.steps
        return {"last lamp": state.layout[end % 7], dl.STEPS: self.parameters.steps}

    def describe(self, state):
        order = ", ".join(PLACES[number] for number in state.layout)
        return (
            f"Clockwise from the top, the lamps are {order}. Lamp {PLACES[int(state['first lamp'])]} is lit."
        )

    def words(self):
        phrases = {"first lamp": "the lamp that is lit", "last lamp": "the lamp where the light ends"}
        laws = f"The light moves {self.parameters.steps} places clockwise."
        return dl.Words("Seven numbered lamps stand in a ring.", phrases, laws=laws)
