"""The whole graphs that the two references find with each number of trials, and each scene's default.

python benchmarks/bench_experiment.py [--episodes 1000]

The curves are simulated from the scene. At the default they are measured again on a generated file's query
rows, through `dolab.evaluate`, beside chance.
"""

import argparse
import math
import tempfile
from itertools import islice
from pathlib import Path

import dolab
from dolab.evaluators.tasks.experiments.hypotheses import Hypotheses
from dolab.evaluators.tasks.experiments.policies import at_random, graphs_found, greedy

SCENES = {"rewired": {}, "gates": {"wires": "hidden"}}
POLICIES = {"greedy-trials": greedy, "random-trials": at_random}
TRIALS = 10


def written(estimate):
    interval = " [{:.1f}, {:.1f}]".format(*(100 * end for end in estimate["ci"])) if estimate["ci"] else ""
    return f"{100 * estimate['value']:.1f}{interval}"


def nothing_follows(record):
    """Whether a player who makes no trial is right to predict that the free variables stay at rest."""
    return record["answer"]["prediction"].items() <= record["details"]["seen"][0]["labels"].items()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--episodes", type=int, default=1000)
    episodes = parser.parse_args().episodes
    for name, parameters in SCENES.items():
        print(f"\n{name}, {episodes} episodes: whole graphs in % after 1 to {TRIALS} trials")
        hypotheses = Hypotheses(dolab.load_scene(name, parameters))
        for label, policy in POLICIES.items():
            shares = islice(graphs_found(hypotheses, policy, episodes), TRIALS)
            print(f"  {label:14}", *(f"{100 * share:5.1f}" for share in shares), flush=True)
        with tempfile.TemporaryDirectory() as folder:
            rows, file = math.ceil(episodes / 0.6) + 2, Path(folder, "episodes.h5")
            dolab.generate(name, rows, parameters=parameters, size=96, style="flat", out=file).close()
            run = dolab.evaluate(
                file, "baseline:oracle", Path(folder, "run"), tasks="experiment", state="text", limit=episodes
            )
            (result,), still = run.summary["results"], sum(map(nothing_follows, run.records()))
        print(f"  By default {result['max_trials']} trials. On {result['n']} query rows of seed 0:")
        for label, scores in result["baselines"].items():
            shown = (f"{key} {written(scores[key])}" for key in ("whole_graph", "edge_f1", "exact"))
            print(f"  {label:14}", ", ".join(shown))
        print(f"  Predicting that nothing follows: exact {100 * still / result['n']:.1f}", flush=True)


if __name__ == "__main__":
    main()
