"""Whether the ladder's questions about `switches` can be solved, cannot be guessed, and are quick to make.

    python benchmarks/bench_ladder.py [--only text|speed] [--steps N ...] [--rows N]

The solver uses none of dolab's code. It is run as a model, so it sees only the prompt that any model is sent.
"""

import argparse
import re
import tempfile
import time
from fractions import Fraction
from itertools import product
from pathlib import Path

import dolab

RUNGS = ("seeing", "doing", "imagining")
ON_COUNTS = {"AND": {2}, "OR": {1, 2}, "XOR": {1}, "NOT": {0}}
"""How many of the chips that a gate reads must be on for its lamp to be on."""


def solve(prompt):
    """Try every setting of the switches, and count those that the question allows."""
    lines = re.findall(r"^(lamp \d+) = (\w+)\((.*)\): (on|off)$", prompt, re.MULTILINE)
    switches = sorted(set(re.findall(r"switch [A-Z]\b", prompt)))

    def lit(setting, held):
        on = dict(zip(switches, setting, strict=True))
        for lamp, kind, sources, _ in lines:
            on[lamp] = lamp == held or sum(on[source] for source in sources.split(", ")) in ON_COUNTS[kind]
        return on

    held, evidence = None, {}
    if found := re.search(r"(lamp \d+) is found to be on", prompt):
        evidence = {found[1]: True}
    elif found := re.search(r"(lamp \d+) is held on", prompt):
        held = found[1]
    else:
        held = re.search(r"Had (lamp \d+) been held on", prompt)[1]
        evidence = {lamp: label == "on" for lamp, _, _, label in lines}
    asked = re.search(r"(lamp \d+) (?:would be on|to be on there)\?", prompt)[1]
    settings = product((False, True), repeat=len(switches))
    allowed = [setting for setting in settings if evidence.items() <= lit(setting, None).items()]
    return Fraction(sum(lit(setting, held)[asked] for setting in allowed), len(allowed))


def solver(messages):
    prompt = "".join(part["text"] for part in messages[-1]["content"])
    return f"I tried every setting of the switches.\n\nAnswer: {solve(prompt)}"


def best_constant(truths):
    """The share of these truths that the best one answer is within 5 points of."""
    return max(sum(0 <= other - truth <= 0.1 for other in truths) for truth in set(truths)) / len(truths)


def text(steps, rows, folder):
    """The share of right answers on seeing, doing and imagining, in %."""
    pairs = dolab.generate("switches", rows, out=folder / "rows.h5", parameters={"steps": steps}, size=0)
    runs = {
        name: dolab.evaluate(pairs, model, folder / name, tasks="ladder", state="text")
        for name, model in {"solver": solver, "seeing": "baseline:seeing", "doing": "baseline:doing"}.items()
    }
    results = {name: run.summary["results"][0] for name, run in runs.items()}
    metrics = {name: result["metrics"] for name, result in results.items()} | results["solver"]["baselines"]
    shares = {name: [own[rung]["value"] for rung in RUNGS] for name, own in metrics.items()}
    records = list(runs["solver"].records())
    truths = ([record["answer"] for record in records if rung in record["question"]] for rung in RUNGS)
    shares["best constant"] = list(map(best_constant, truths))
    return {
        "rows asked": results["solver"]["n"],
        **{name: " / ".join(f"{100 * share:.1f}" for share in own) for name, own in shares.items()},
        "said of seeing": results["seeing"]["note"],
    }


def speed(steps, rows, folder):
    """Rows a second on one core, file included."""
    result = {}
    for style in ("studio", "flat"):
        for count in (1, rows):  # the first compiles the renderer
            started, out = time.perf_counter(), folder / f"{style}-{count}.h5"
            dolab.generate("switches", count, out=out, parameters={"steps": steps}, style=style, workers=1)
        result[style] = f"{rows / (time.perf_counter() - started):.1f}"
    return result


def main():
    parts = {"text": (text, 1000, (3, 4, 8, 16)), "speed": (speed, 200, (4,))}
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--only", choices=parts)
    parser.add_argument("--steps", type=int, nargs="+")
    parser.add_argument("--rows", type=int, help="for each number of steps")
    arguments = parser.parse_args()
    for name in [arguments.only] if arguments.only else parts:
        measure, rows, all_steps = parts[name]
        for number, steps in enumerate(arguments.steps or all_steps):
            with tempfile.TemporaryDirectory() as folder:
                line = {"steps": steps} | measure(steps, arguments.rows or rows, Path(folder))
            if not number:
                print(f"\n{measure.__doc__}\n\n| {' | '.join(line)} |\n{'|---' * len(line)}|")
            print(f"| {' | '.join(map(str, line.values()))} |", flush=True)


if __name__ == "__main__":
    main()
