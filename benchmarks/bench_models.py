"""What the back ends gain over the plain way of asking a model, on the prompts that `dolab eval` sends.

Each pair of timings comes from one process, after the weights are loaded, and both sides must give the same
answers. SmolVLM is real, and the other families have random weights and a token for about every letter.
`--quick` uses tiny random models, and only shows that the script works.
"""

import argparse
import itertools
import multiprocessing
import os
import sys
import tempfile
import time
import zlib
from contextlib import closing
from pathlib import Path

import numpy as np

import dolab
from dolab.evaluators.backends.loading import load_model
from dolab.evaluators.backends.messages import as_chat
from dolab.evaluators.backends.options import ModelOptions
from dolab.evaluators.vlm.options import QuestionOptions
from dolab.evaluators.vlm.questions import QuestionSet

sys.path.append(str(Path(__file__).parents[1] / "tests" / "support"))

SMOLVLM = "HuggingFaceTB/SmolVLM-256M-Instruct"
CONCURRENCY = 16
LATENCY = 0.2  # seconds
MID_SIZE = {"hidden_size": 384, "intermediate_size": 1536, "num_hidden_layers": 12, "num_attention_heads": 6}
WINDOWS = {"sliding_window": 512, "layer_types": (["sliding_attention"] * 5 + ["full_attention"]) * 2}
FAMILIES = {
    "qwen3_vl": {},
    "qwen3_5": {"layer_types": (["linear_attention"] * 3 + ["full_attention"]) * 3},
    "gemma3": WINDOWS,
    "gemma4": WINDOWS,
}


class Plain:
    """A `generate` call for each request, with tiling off and in float32, as on our side."""

    def __init__(self, name):
        import transformers

        self.processor = transformers.AutoProcessor.from_pretrained(name)
        self.model = transformers.AutoModelForImageTextToText.from_pretrained(name, dtype="float32")
        self.processor.image_processor.do_image_splitting = False

    def __call__(self, requests):
        return [self.reply(request) for request in requests]

    def reply(self, request):
        inputs = self.processor.apply_chat_template(
            as_chat(request.messages),
            add_generation_prompt=True,
            tokenize=True,
            return_dict=True,
            return_tensors="pt",
        )
        output = self.model.generate(**inputs, max_new_tokens=request.decoding.max_tokens, do_sample=False)
        tokens = output[0, inputs["input_ids"].shape[1] :].tolist()
        if tokens[-1] in np.ravel(self.model.generation_config.eos_token_id):
            tokens.pop()
        return self.processor.decode(tokens, skip_special_tokens=True).strip()


def replies(backend, requests):
    return [reply.text for _, reply in sorted(backend.answer(enumerate(requests)))]


def compare(work, requests, plain, backend):
    started = time.perf_counter()
    expected = plain(requests)
    halfway = time.perf_counter()
    got = replies(backend, requests)
    slow, fast = halfway - started, time.perf_counter() - halfway
    if got != expected:
        sys.exit(f"{work}: the answers differ.\nplain: {expected}\ndolab: {got}")
    print(f"{work}: plain {slow:.1f} s, dolab {fast:.1f} s, {slow / fast:.1f}x", flush=True)


def bench_hf(family, name, data):
    from dolab.evaluators.backends.hf.checkpoint import use_onednn

    questions = QuestionSet(data, QuestionOptions(max_tokens=20))
    targets = [questions.items(position, "target", shots=4)[0] for position in questions.positions]
    # Neighbours that open with the same demonstration would share a prefix, which is rare in a large file.
    targets = [next(same) for _, same in itertools.groupby(targets, lambda item: item.demonstrations[0])]
    warm_up, *queries = [questions.request(item) for item in targets[:3]]
    unseen = next(p for p in questions.positions if p not in [item.pair.index for item in targets[:3]])
    row = [questions.request(item) for item in questions.items(unseen, "structure")]
    plain = Plain(name)
    with closing(load_model(f"hf:{name}", ModelOptions(device="cpu"))) as backend:
        replies(backend, [warm_up])
        compare(f"{family}, a row's {len(row)} structure questions", row, plain, backend)
        # This baseline is our own arithmetic without the feature cache, so it gets our linear layers.
        use_onednn(plain.model)
        compare(
            f"{family}, {len(queries)} 4-shot queries, demonstrations seen before", queries, plain, backend
        )


def mock_reply(text):
    question = [line for line in text.splitlines() if line.endswith("?")][-1]
    return ("Yes", "No")[zlib.crc32(question.encode()) % 2]


def serve(pipe):
    from mock_openai import MockOpenAI

    with MockOpenAI(lambda call: mock_reply(call.text), LATENCY) as mock:
        pipe.send(mock.url)
        pipe.recv()
        pipe.send(mock.most_in_flight)


def report_rate(work, times):
    """From the first answer, which is asked alone, to the last of a whole number of waves."""
    count = (len(times) - 1) // CONCURRENCY * CONCURRENCY
    rate, ideal = count / (times[count] - times[0]), CONCURRENCY / LATENCY
    print(
        f"{work}, {count} requests: ideal {ideal:.1f}/s, dolab {rate:.1f}/s, {rate / ideal:.1%}", flush=True
    )


def bench_openai(rows, folder):
    data = dolab.generate("pendulum", n=2 * rows, seed=1, size=256, style="studio", out=folder / "many.h5")
    questions = QuestionSet(data.path, QuestionOptions(limit=rows))
    ours, theirs = multiprocessing.Pipe()
    multiprocessing.get_context("spawn").Process(target=serve, args=(theirs,), daemon=True).start()
    options = ModelOptions(base_url=ours.recv(), concurrency=CONCURRENCY)
    work = f"openai: at concurrency {CONCURRENCY} and {LATENCY * 1000:.0f} ms"

    items = (item for position in questions.positions for item in questions.items(position, "structure"))
    times, answered = [], []
    with closing(load_model("openai:alone", options)) as backend:
        for item, reply in backend.answer((item, questions.request(item)) for item in items):
            times.append(time.perf_counter())
            answered.append((item, reply.text))
    report_rate(f"{work}, the back end", times)
    answered = [(questions.record(item)["prompt"], reply) for item, reply in answered]

    times = []
    run = dolab.evaluate(
        data.path,
        "openai:whole",
        folder / "run",
        tasks="structure",
        limit=rows,
        options=options,
        progress=lambda done, total: done and times.append(time.perf_counter()),
    )
    report_rate(f"{work}, a whole evaluation with its cache and journal", times)
    answered += [(record["prompt"], record["reply"]) for record in run.records()]
    ours.send("stop")
    if ours.recv() > CONCURRENCY or any(reply != mock_reply(prompt) for prompt, reply in answered):
        sys.exit("openai: the concurrency was exceeded, or an answer is not the server's.")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    parser.add_argument("--only", choices=["hf", "openai"])
    parser.add_argument("--family", choices=["smolvlm", *FAMILIES], help="the only one for hf")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        os.environ["DOLAB_CACHE"] = str(folder / "cache")
        os.environ.pop("OPENAI_API_KEY", None)
        if arguments.only != "hf":
            bench_openai(6 if arguments.quick else 100, folder)
        if arguments.only != "openai":
            from tiny_vlm import save_tiny_vlm

            # Ten rows have four support rows, so one 4-shot query shows the model every demonstration.
            data = folder / "few.h5"
            dolab.generate("pendulum", n=10, seed=0, size=256, style="studio", out=data).close()
            for family in [arguments.family] if arguments.family else ["smolvlm", *FAMILIES]:
                name = SMOLVLM
                if arguments.quick or family in FAMILIES:
                    sizes = {} if arguments.quick else MID_SIZE | FAMILIES[family]
                    name = save_tiny_vlm(folder / family, family, stops=range(150, 250), **sizes)
                bench_hf(family, name, data)


if __name__ == "__main__":
    main()
