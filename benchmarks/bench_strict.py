"""What each task gives a learner without pixels, and one with them, under both protocols and in both styles.

Scores do not depend on the machine's load. Every probe is trained afresh, and the script exits 1 if a strict
score misses its target. `--quick` trains too little to meet them, and only shows that the script works.
"""

import argparse
import os
import sys
import tempfile
import time
from pathlib import Path

import dolab
from dolab.evaluators.backends.baselines.probe import cache as probe_cache

STYLES = ("flat", "studio")
PROTOCOLS = ("strict", "paper")
EXACT_TARGETS = {
    "pendulum": (0.35, 0.90),
    "flow": (0.40, 0.90),
    "circuit": (0.67, 0.97),
    "rewired": (0.35, 0.97),
}
"""Blind at most, and the probe at least."""
STRUCTURE_TARGETS = {"balanced_accuracy": (0.53, 0.99), "whole_graph": (0.10, 0.95)}
TARGET_LEAD, TARGET_LEAST = 0.04, 0.97  # blind's lead over chance at most, and the probe at least


def measure(scene, style, arguments, folder):
    """The results by (protocol, task), and the CPU seconds that the probe took to train."""
    out = folder / f"{scene}-{style}.h5"
    with dolab.generate(scene, n=arguments.n, size=arguments.size, style=style, out=out) as pairs:
        start = time.process_time()
        probe_cache.trained_network(dolab.load_scene(scene), style, arguments.size)
        seconds = time.process_time() - start
        tasks = ["target", "counterfactual", *(["structure"] if pairs.hides_graph else [])]
        results = {}
        for protocol in PROTOCOLS:
            run = dolab.evaluate(pairs, "baseline:probe", f"{out}-{protocol}", tasks=tasks, protocol=protocol)
            results |= {(protocol, result["task"]): result for result in run.summary["results"]}
    return results, seconds


def lines(scene, results):
    """Each line's task and metric, with its targets under the strict protocol if it has any."""
    yield "counterfactual", "exact", EXACT_TARGETS[scene]
    yield "counterfactual", "accuracy", None
    chance = results["strict", "target"]["baselines"]["chance"]["accuracy"]["value"]
    yield "target", "accuracy", (chance + TARGET_LEAD, TARGET_LEAST)
    if ("strict", "structure") in results:
        yield from (("structure", metric, targets) for metric, targets in STRUCTURE_TARGETS.items())


def scores(result, metric):
    return result["baselines"]["blind"][metric]["value"], result["metrics"][metric]["value"]


def report(scene, by_style):
    """Print a scene's lines of the table, and return whether they meet their targets."""
    all_met = True
    for task, metric, targets in lines(scene, by_style[0]):
        cells = []
        for protocol in PROTOCOLS:
            blind, probe = zip(
                *(scores(results[protocol, task], metric) for results in by_style), strict=True
            )
            assert len(set(blind)) == 1, "blind sees no pixel, so the style cannot change its score"
            cells += [f"{100 * blind[0]:.1f}", " / ".join(f"{100 * each:.1f}" for each in probe)]
            if protocol == "strict":
                met = not targets or (blind[0] <= targets[0] and min(probe) >= targets[1])
                wanted = "≤ {:.3g}, ≥ {:.3g}".format(*(100 * each for each in targets)) if targets else ""
                cells.append(wanted + ("" if met else " MISSED"))
                all_met &= met
        print(f"| {scene} | {task} `{metric}` | {' | '.join(cells)} |", flush=True)
    return all_met


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=96, help="of the pictures, in pixels")
    parser.add_argument("--scenes", nargs="+", choices=list(EXACT_TARGETS), default=list(EXACT_TARGETS))
    parser.add_argument("--quick", action="store_true")
    arguments = parser.parse_args()
    arguments.n = 20 if arguments.quick else 1667
    if arguments.quick:
        probe_cache.PICTURES, probe_cache.STEPS = 64, 4
    print(f"{arguments.n:,} rows at {arguments.size} px, in %. The probe's scores are for flat / studio.\n")
    print("| scene | task | strict: blind | strict: probe | targets | paper: blind | paper: probe |")
    print("|---" * 7 + "|")
    met, times = True, {}
    with tempfile.TemporaryDirectory() as folder:
        os.environ["DOLAB_CACHE"] = folder
        for scene in arguments.scenes:
            measured = [measure(scene, style, arguments, Path(folder)) for style in STYLES]
            by_style, times[scene] = zip(*measured, strict=True)
            met &= report(scene, by_style)
    print("\nCPU seconds to train each probe, with the making of its pictures:")
    for scene, seconds in times.items():
        print(f"  {scene}: {' / '.join(f'{each:.0f}' for each in seconds)}")
    return 0 if met or arguments.quick else 1


if __name__ == "__main__":
    sys.exit(main())
