"""The time that `dolab.reward` takes for one reply, beside that of parsing the row's answer key as JSON.

python benchmarks/bench_reward.py [--rows 200]

Each reply is scored once. The longer ones all differ, so that the parser's cache cannot help.
"""

import argparse
import json
import tempfile
import time
from pathlib import Path

import pyarrow.parquet as pq

import dolab

CASES = [
    ("pendulum", "structure"),
    ("pendulum", "target"),
    ("pendulum", "counterfactual"),
    ("rewired", "counterfactual"),
    ("mirrors", "counterfactual"),
    ("gates", "counterfactual"),
]
SENTENCE = "I look at each part of the picture in turn, and follow what it acts on. "  # 16 words
FORMS = {
    "answer alone": "{answer}",
    "30 words first": "Case {number}. " + SENTENCE * 2 + "\n\nFinal answer:\n{answer}",
    "500 words first": "Case {number}. " + SENTENCE * 31 + "\n\nFinal answer:\n{answer}",
    "500 words, no answer": "Case {number}. " + SENTENCE * 31,
    "500 words in <think>": "<think>" + SENTENCE * 31 + "Case {number}.</think>\n{answer}",
}


def mean_microseconds(call, cases):
    start = time.process_time()
    for case in cases:
        call(*case)
    return (time.process_time() - start) / len(cases) * 1e6


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=200)
    count = parser.parse_args().rows
    print("Mean CPU microseconds a reply, and times those of json.loads on the key")
    print(f"{'':26}{'json.loads':>12}" + "".join(f"{form:>22}" for form in FORMS))
    with tempfile.TemporaryDirectory() as folder:
        for scene, task in CASES:
            file = Path(folder, f"{scene}.h5")
            if not file.exists():
                dolab.generate(scene, n=count, style="flat", out=file).close()
            export = dolab.export(file, format="questions", tasks=task, out=Path(folder, scene + task))
            rows = pq.read_table(export / "questions.parquet", columns=["answer", "reward_model"]).to_pylist()
            dolab.reward("Warming up, which compiles patterns.", rows[0])
            keys = [(row["reward_model"]["ground_truth"].split("\n"),) for row in rows]
            floor = mean_microseconds(lambda lines: list(map(json.loads, lines)), keys)
            line = f"{scene + ' ' + task:26}{floor:12.0f}"
            for form in FORMS.values():
                cases = [(form.format(number=n, answer=row["answer"]), row) for n, row in enumerate(rows)]
                taken = mean_microseconds(dolab.reward, cases)
                assert all((dolab.reward(*case) > 0) == ("{answer}" in form) for case in cases)
                line += f"{taken:13.0f} ({taken / floor:5.1f}×)"
            print(line)


if __name__ == "__main__":
    main()
