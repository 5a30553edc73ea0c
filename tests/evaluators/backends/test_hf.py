"""hf: gives the answers of a plain `generate` call for each request, however it batches and shares."""

import functools
import json
import math
import shutil
from dataclasses import replace

import asking
import jsonschema
import pytest
import torch
import transformers
from asking import answers, picture, schema
from tiny_vlm import save_tiny_vlm

import dolab
from dolab import InputError
from dolab.evaluators.backends.cache import answer_all
from dolab.evaluators.backends.hf import jobs as hf_jobs
from dolab.evaluators.backends.hf import packed as hf_packed
from dolab.evaluators.backends.hf import prompts as hf_prompts
from dolab.evaluators.backends.hf import shared as hf_shared
from dolab.evaluators.backends.hf.model import batches
from dolab.evaluators.backends.hf.option_tree import spellings
from dolab.evaluators.backends.loading import load_model
from dolab.evaluators.backends.messages import Decoding, Message, Picture, Request, Usage, as_chat
from dolab.evaluators.backends.options import ModelOptions
from dolab.evaluators.vlm.options import QuestionOptions
from dolab.evaluators.vlm.questions import QuestionSet

SHORT = Decoding(max_tokens=5)
ask = functools.partial(asking.ask, decoding=SHORT)
LEAD = "The picture shows the first and the second. "


def shown(seed):
    return Message("user", (LEAD, picture(seed), picture(seed + 1, 48))), Message("assistant", ("left",))


ROW = [ask(picture(0), f"{LEAD}Does the {'first ' * (n % 4)}cause {n}?") for n in range(6)]
MIXED = [
    *ROW,
    *(ask(picture(seed), LEAD + "Does the cause 0?") for seed in (1, 2)),
    ask(picture(2), picture(1), LEAD),
    ask(picture(1), picture(2), LEAD),
    ask(LEAD, picture(3), "answer", before=shown(10)),
    ask(LEAD, picture(4), "answer", before=shown(10) + shown(20), decoding=Decoding(max_tokens=2)),
    ask(LEAD),
    ask(LEAD + "question"),
    ROW[0],
]
FORKED = ["gemma3", "qwen3_5"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    @functools.cache
    def make(architecture="idefics3", **text):
        return save_tiny_vlm(tmp_path_factory.mktemp(architecture), architecture, **text)

    return make


def load(folder, **options):
    return load_model(f"hf:{folder}", ModelOptions(device="cpu", **options))


class Reference:
    """The model as the transformers manual runs it."""

    def __init__(self, folder, **image_settings):
        self.processor = transformers.AutoProcessor.from_pretrained(folder)
        self.model = transformers.AutoModelForImageTextToText.from_pretrained(folder)
        self.image_settings = image_settings

    def inputs(self, request):
        begun = request.messages[-1].role == "assistant"
        return self.processor.apply_chat_template(
            as_chat(request.messages),
            add_generation_prompt=not begun,
            continue_final_message=begun,
            tokenize=True,
            return_dict=True,
            return_tensors="pt",
            processor_kwargs=dict(self.image_settings),
        )

    def generate(self, request):
        """The reply's text and status, and the logits at each of its tokens."""
        inputs = self.inputs(request)
        output = self.model.generate(
            **inputs,
            max_new_tokens=request.decoding.max_tokens,
            do_sample=False,
            return_dict_in_generate=True,
            output_logits=True,
        )
        tokens = output.sequences[0, inputs["input_ids"].shape[1] :].tolist()
        stopped = tokens[-1] in self.model.generation_config.eos_token_id
        added = self.processor.tokenizer.added_tokens_decoder
        hidden = {n for n, token in added.items() if token.special and "channel" not in token.content}
        text = self.processor.decode([x for x in (tokens[:-1] if stopped else tokens) if x not in hidden])
        return (text.strip(), "ok" if stopped else "truncated"), torch.cat(output.logits)

    def reply(self, request):
        return self.generate(request)[0]


@pytest.fixture
def take_plain_path(monkeypatch):
    return lambda: monkeypatch.setattr(hf_shared, "ARCHITECTURES", ())


@pytest.fixture
def chosen_from(monkeypatch):
    """For each request, the logits from which the tokens of its last reply were chosen."""
    seen, choose = {}, hf_jobs.Writing._choose

    def watched(self, logits):
        seen[self.request] = [*seen.get(self.request, ())[: len(self._tokens)], logits]
        return choose(self, logits)

    monkeypatch.setattr(hf_jobs.Writing, "_choose", watched)
    return seen


@pytest.mark.parametrize(
    ("architecture", "text"),
    [
        *(pytest.param(each, {}, id=each) for each in hf_shared.ARCHITECTURES),
        pytest.param("llava", {"model_type": "mistral", "sliding_window": 40}, id="mistral"),
        pytest.param("gemma3", {"sliding_window": 64}, id="window that only some prompts fill"),
    ],
)
def test_shared_logits_and_replies_are_those_of_generate(
    folder, architecture, text, chosen_from, monkeypatch
):
    monkeypatch.setattr(hf_packed, "PIECE", 24)
    backend = load(folder(architecture, **text))
    got = [(reply.text, reply.status) for reply in answers(backend, MIXED)]
    assert backend.notes()["path"] == "shared"
    assert len({text for text, _ in got}) >= 8, "replies this alike could hide a mix-up"
    reference = Reference(folder(architecture, **text), **backend.notes()["image_settings"])
    for request, reply in dict(zip(MIXED, got, strict=True)).items():
        expected, logits = reference.generate(request)
        torch.testing.assert_close(torch.stack(chosen_from[request]), logits, atol=2e-3, rtol=0)
        assert reply == expected
    assert got[-1] == got[0]


@pytest.mark.parametrize("architecture", ["qwen3_vl", *FORKED])
def test_both_paths_give_the_same_likelihoods(folder, architecture, take_plain_path):
    options = ("first cause", "first change", "second", "0", "0.5")
    requests = [replace(request, options=options) for request in [*MIXED[4:8], MIXED[10]]]
    shared = answers(load(folder(architecture)), requests)
    take_plain_path()
    for one, other in zip(shared, answers(load(folder(architecture), batch_size=2), requests), strict=True):
        assert one.log_likelihoods == pytest.approx(other.log_likelihoods, abs=2e-3)
        assert sum(map(math.exp, one.log_likelihoods)) == pytest.approx(1)
        assert one.text == options[one.log_likelihoods.index(max(one.log_likelihoods))]


def test_likelihoods_are_the_models_own_summed_over_spellings(folder):
    request = replace(ROW[0], options=("yes", "no"))
    reference = Reference(folder(), do_image_splitting=False)
    with torch.no_grad():
        chances = reference.model(**reference.inputs(request)).logits[0, -1].softmax(-1)
    # These options part at their first token, but for the bare space that some spellings of both start with.
    first = [
        {reference.processor.tokenizer.encode(text)[0] for text in spellings(o)} for o in request.options
    ]
    least = [chances[list(own - other)].sum() for own, other in (first, first[::-1])]
    total = chances[list(first[0] | first[1])].sum()
    (reply,) = answers(load(folder()), [request])
    assert least[0] / total - 1e-5 <= math.exp(reply.log_likelihoods[0]) <= 1 - least[1] / total + 1e-5
    assert sum(least) / total > 0.9


def test_an_unknown_architecture_takes_the_plain_path_and_says_so(folder, take_plain_path, caplog):
    expected = answers(load(folder("gemma3")), MIXED[4:])
    take_plain_path()
    backend = load(folder("gemma3"))
    assert answers(backend, MIXED[4:]) == expected
    assert backend.notes()["path"] == "plain"
    assert "gemma3 is not among" in backend.notes()["why_plain"]
    assert caplog.text.count("shares no prefixes") == 1


def test_tiling_can_be_asked_for_and_is_in_the_identity(folder):
    texts = {}
    for tiling in (False, True):
        backend = load(folder(), tiling=True) if tiling else load(folder())
        texts[tiling] = [reply.text for reply in answers(backend, MIXED[5:9])]
        reference = Reference(folder(), do_image_splitting=tiling)
        assert texts[tiling] == [reference.reply(request)[0] for request in MIXED[5:9]]
        assert backend.identity()["tiling"] is tiling
    assert texts[False] != texts[True]


def test_a_reply_that_is_begun_is_continued(folder):
    request = Request((*ROW[0].messages, Message("assistant", ("first:",))), SHORT)
    reply, _ = answers(load(folder()), [request, ROW[0]])
    assert (reply.text, reply.status) == Reference(folder(), do_image_splitting=False).reply(request)


def test_sampling_repeats_for_a_request_whatever_the_batch_or_path(folder, take_plain_path):
    def sampled(seed, order=1, **options):
        requests = [replace(request, decoding=Decoding(4, 1.0, seed)) for request in MIXED[3:9]]
        return answers(load(folder(), **options), requests[::order])[::order]

    first = sampled(0)
    assert sampled(0, order=-1) == sampled(0, batch_size=1) == first
    assert sampled(1) != first
    take_plain_path()
    assert sampled(0) == first


def count_work(monkeypatch, folder):
    """Lists that gain an entry for each picture encoded, and the number of tokens in each forward pass."""
    model = Reference(folder).model
    pictures, tokens = [], []
    for kind, name, log, size in (
        (type(model.base_model), "get_image_features", pictures, lambda given: 1),
        (type(model), "forward", tokens, lambda given: given["input_ids"].numel()),
    ):

        @functools.wraps(inner := getattr(kind, name))
        def counted(self, *others, inner=inner, log=log, size=size, **given):
            log.append(size(given))
            return inner(self, *others, **given)

        monkeypatch.setattr(kind, name, counted)
    return pictures, tokens


@pytest.mark.parametrize("architecture", ["idefics3", "qwen3_vl", "gemma4", *FORKED])
def test_a_prefix_is_read_once_and_a_picture_is_encoded_once(folder, architecture, monkeypatch):
    pictures, tokens = count_work(monkeypatch, folder(architecture))
    backend = load(folder(architecture), batch_size=4)

    def prompts_read(count, seed, before, after):
        """For a row of questions that differ only in their last few tokens."""
        tokens.clear()
        row = [ask(before, picture(seed), f"{after}Does {n}?", decoding=Decoding(1)) for n in range(count)]
        length = answers(backend, row)[0].usage.input
        return sum(tokens) / length

    assert 1 < prompts_read(12, 0, "", LEAD * 20) < 1.5
    assert len(pictures) == 1
    assert [prompts_read(2, seed, LEAD * 20, "") for seed in (0, 1, 0)][-1] < 0.4
    answers(backend, [ask(picture(seed), before=shown(10) + shown(11)) for seed in (0, 2)])
    assert len(pictures) == 2 + 4 + 1


def test_the_feature_cache_is_bounded(folder, monkeypatch):
    monkeypatch.setattr(hf_prompts, "FEATURE_BYTES", 2 * 4 * 32 * 4)  # two pictures of 4 tokens
    pictures, _ = count_work(monkeypatch, folder())
    replies = answers(load(folder(), batch_size=1), [ask(picture(seed)) for seed in (0, 1, 0, 2, 0, 1)])
    assert len(pictures) == 4
    assert replies[1] == replies[5]


def test_a_short_reply_is_yielded_before_a_long_one_is_finished(folder, monkeypatch):
    _, tokens = count_work(monkeypatch, folder())
    requests = [*ROW, replace(ROW[0], decoding=Decoding(max_tokens=1))]
    stream = load(folder()).answer(enumerate(requests))
    next(stream)
    passes = len(tokens)
    assert len(list(stream)) == len(ROW)
    assert passes == 2 < len(tokens)


def test_batches_keep_rows_together_and_read_little_ahead():
    requests = [ask(picture(9)), *ROW, *(ask(picture(seed), picture(0)) for seed in range(1, 6))]
    read = []
    made = batches((read.append(tagged) or tagged for tagged in enumerate(requests)), 4, most_pictures=6)
    assert [tag for tag, _ in next(made)] == [0]
    assert len(read) == 5
    assert [[tag for tag, _ in batch] for batch in made] == [[1, 2, 3, 4], [5, 6], [7, 8, 9], [10, 11]]


@pytest.mark.parametrize("plain", [False, True])
def test_too_long_a_prompt_fails_alone(folder, plain, take_plain_path):
    if plain:
        take_plain_path()
    backend = load(folder(max_position_embeddings=128))
    replies = answers(backend, [ROW[0], ask(picture(0), LEAD * 20), ROW[1]])
    assert [reply.status == "failed" for reply in replies] == [False, True, False]
    assert "fewer `shots`" in replies[1].error


def test_text_that_spells_a_control_token_stays_text(folder):
    backend = load(folder())
    spelled, spaced = answers(backend, [ask(picture(0), text) for text in ("<image></s>", "< image>< /s>")])
    assert spelled == spaced
    assert spelled.status != "failed"
    assert backend.notes()["path"] == "shared"


def test_running_out_of_memory_halves_the_batch_and_loses_nothing(folder, monkeypatch):
    expected = answers(load(folder()), ROW)
    run = hf_shared.SharedPath.run

    def cramped(self, jobs):
        for count, job in enumerate(run(self, jobs)):
            if len(jobs) > 2 and count == 1:
                raise torch.OutOfMemoryError
            yield job

    monkeypatch.setattr(hf_shared.SharedPath, "run", cramped)
    backend = load(folder())
    assert answers(backend, ROW) == expected
    assert backend.notes()["batch_size"] == 1


def test_logits_that_are_not_finite_give_no_answer(folder, monkeypatch):
    monkeypatch.setattr(torch.nn.Embedding, "forward", lambda self, ids: self.weight[ids] * math.nan)
    replies = answers(load(folder()), [ask(LEAD), ask(LEAD, options=("Yes", "No"))])
    assert [(reply.status, "`dtype" in reply.error) for reply in replies] == [("failed", True)] * 2


def test_usage_counts_the_prompt_with_its_pictures_and_the_reply(folder):
    request = replace(MIXED[10], decoding=Decoding(1))
    read = Reference(folder(), do_image_splitting=False).inputs(request)["input_ids"].shape[1]
    written, ranked = answers(load(folder()), [request, replace(request, options=("Yes", "No"))])
    assert (written.usage, ranked.usage) == (Usage(read, 1), Usage(read, 0))


def with_template(folder, tmp_path, old, new):
    template = shutil.copytree(folder, tmp_path / "model") / "chat_template.jinja"
    template.write_text(template.read_text().replace(old, new))
    return template.parent


@pytest.fixture
def thinker(folder, tmp_path):
    opening = "assistant:{% if enable_thinking is not false %}<think>\n{% endif %}"
    return with_template(folder(), tmp_path, "assistant:", opening)


def test_an_open_thought_is_marked_is_never_ranked_and_can_be_turned_off(folder, thinker):
    requests = [ROW[0], replace(ROW[0], options=("Yes", "No"))]
    assert answers(load(thinker), requests[:1])[0].text.startswith("<think>")
    with pytest.raises(InputError, match="enable_thinking"):
        answers(load(thinker), requests[1:])
    quiet = load(thinker, template_args={"enable_thinking": False})
    assert answers(quiet, requests) == answers(load(folder()), requests)
    assert quiet.identity() != load(thinker).identity()
    with pytest.raises(InputError, match="no variable 'thinking'"):
        answers(load(thinker, template_args={"thinking": False}), requests)


def test_pictures_that_a_template_moves_are_referred_to_by_number(folder, tmp_path):
    moved = with_template(
        folder("llava"), tmp_path, "message.content", "message.content|sort(attribute='type')"
    )
    backend = load(moved)
    got = answers(backend, [ask("Before:", picture(0), "After:", picture(1), "Why?"), ROW[0]])
    numbered = ask(picture(0), picture(1), "Before:\n[picture 1 above]\nAfter:\n[picture 2 above]\nWhy?")
    assert got == answers(load(folder("llava")), [numbered, ROW[0]])


EVERY_KIND = schema(
    reasoning={"type": "string", "maxLength": 12},
    label={"enum": ["left", "left of é", "right"]},
    on={"type": "boolean"},
    score={"type": "number", "minimum": 0, "maximum": 1},
    steps={"type": "integer", "minimum": 1, "maximum": 64},
    moved={"type": "array", "items": {"enum": ["a", "b"]}, "uniqueItems": True},
    inner=schema(value={"enum": [0, 0.5, 1]}),
)


@pytest.mark.parametrize("kind", ["idefics3", "thinker"])
def test_a_constrained_reply_fits_its_schema(kind, folder, thinker):
    backend = load(thinker if kind == "thinker" else folder())
    requests = [
        replace(request, decoding=Decoding(None, 1 + n, n), schema=EVERY_KIND)
        for n, request in enumerate(MIXED[:3])
    ]
    *replies, free = answers(backend, [*requests, ROW[4]])
    lenient = EVERY_KIND | {"properties": EVERY_KIND["properties"] | {"moved": {"maxItems": 2}}}
    for reply in replies:
        jsonschema.validate(json.loads(reply.text), lenient)
        assert (reply.status, "think>" in reply.reasoning) == ("ok", False)
    assert any(reply.reasoning for reply in replies) == (kind == "thinker")
    assert len({reply.text for reply in replies}) == 3
    assert [free] == answers(backend, [ROW[4]])


@pytest.mark.parametrize("architecture", ["idefics3", *FORKED])
def test_tokens_that_a_schema_forces_need_no_pass_and_change_no_reply(
    folder, architecture, take_plain_path, monkeypatch
):
    fields = schema(**{f"lamp {n}": {"enum": ["left", "left of", "right", "Yes"]} for n in range(2)})
    requests = [
        replace(x, decoding=Decoding(None, 9 * (n % 2), n), schema=fields) for n, x in enumerate(MIXED[4:9])
    ]
    _, tokens = count_work(monkeypatch, folder(architecture))
    backend = load(folder(architecture))
    got = answers(backend, requests)
    tokens.clear()
    assert answers(backend, requests[:1]) == got[:1]
    assert len(tokens) < got[0].usage.output / 3
    assert len({reply.text for reply in got}) > 1
    take_plain_path()
    plain = load(folder(architecture))
    assert answers(plain, requests[:2]) == got[:2]
    monkeypatch.setattr(hf_jobs.Grammar, "has_choice", True)
    assert answers(plain, requests) == got


@pytest.fixture
def says(monkeypatch):
    """`says(folder, text, request)` gives the reply of a model whose heart is set on this text."""
    checkpoint_in = functools.cache(lambda folder: load(folder)._load())

    def says(folder, text, request):
        checkpoint = checkpoint_in(folder)
        tokens = iter(checkpoint.tokenizer.encode(f"{text}</s>", add_special_tokens=False))

        def favour(logits):
            return logits.index_fill(0, torch.tensor(next(tokens, 2)), 1000)

        monkeypatch.setattr(hf_jobs, "_checked", favour)
        job = hf_jobs.job_for(request, checkpoint)
        job.admit([1])
        (row,) = job.rows()
        while row(torch.zeros(len(checkpoint.tokenizer))):
            pass
        return job.reply()

    return says


LEFT = '{"answer": "left"}'
WORKING = 'Is it {"answer": "right"}? No.'
BOUND = replace(ROW[0], decoding=Decoding(), schema=schema(answer={"enum": ["left", "right"]}))


@pytest.mark.parametrize(
    ("model", "opening", "closing"),
    [
        ("gemma4", "<|channel>thought\n", "<channel|>"),
        ("qwen2_vl", "\n<think>\n", "\n</think>\n\n"),
        ("template", "", "</think>"),
    ],
)
def test_a_schema_leaves_a_thought_free_and_a_cut_forces_no_answer(
    folder, thinker, says, model, opening, closing
):
    saved = thinker if model == "template" else folder(model, stops=())
    if model == "template":
        transformers.GenerationConfig(eos_token_id=2).save_pretrained(saved)
    text = f"{opening}{WORKING}{closing}{LEFT}"
    whole = says(saved, text, BOUND)
    assert (whole.text, whole.reasoning, whole.status) == (LEFT, WORKING, "ok")
    rambling = says(saved, text.replace(LEFT, "The answer is left."), BOUND)
    assert (json.loads(rambling.text).keys(), rambling.reasoning) == ({"answer"}, WORKING)

    def limited(tokens):
        return says(saved, text, replace(BOUND, decoding=Decoding(tokens)))

    in_thought, in_answer = limited(20), limited(whole.usage.output - 1)
    assert (in_thought.status, in_thought.text, in_thought.reasoning[:5]) == ("truncated", "", "Is it")
    assert (in_answer.status, in_answer.text) == ("truncated", LEFT[:-1])
    assert limited(whole.usage.output) == whole


@pytest.mark.parametrize("text", [LEFT, "<table>", "\n" * 50, "", "Left."])
def test_without_a_thought_a_schema_binds_the_whole_reply(folder, says, text):
    reply = says(folder(), text, BOUND)
    jsonschema.validate(json.loads(reply.text), BOUND.schema)
    assert (reply.status, reply.reasoning) == ("ok", "")


def test_with_no_limit_a_loop_ends_a_reply_and_counting_does_not(folder, says):
    counting = "".join(f"{n} left " for n in range(150))
    unlimited = replace(ROW[0], decoding=Decoding())
    whole = says(folder(stops=()), counting, unlimited)
    assert (whole.status, whole.text) == ("ok", counting.strip())
    looping = says(folder(stops=()), "First " + "1 left 2 right " * 2000, unlimited)
    assert (looping.status, looping.usage.output, "repeating" in looping.error) == ("truncated", 576, True)


def test_the_context_ends_a_reply_on_either_path(folder, take_plain_path):
    for limit in (None, 10**9):
        backend = load(folder(stops=(), max_position_embeddings=64))
        (full,) = answers(backend, [replace(ROW[0], decoding=Decoding(limit))])
        assert (full.status, full.usage.input + full.usage.output) == ("truncated", 64)
        assert "context" in full.error
        take_plain_path()


@pytest.mark.parametrize("own", [{}, {"do_sample": True, "temperature": 9.0, "top_k": 1}])
@pytest.mark.parametrize("plain", [False, True])
def test_the_checkpoints_own_decoding_is_that_of_generate(folder, tmp_path, plain, take_plain_path, own):
    if plain:
        take_plain_path()
    saved = shutil.copytree(folder(), tmp_path / "model")
    own = own | {"repetition_penalty": 3.0}
    transformers.GenerationConfig.from_pretrained(saved, **own).save_pretrained(saved)
    requests = [ask(LEAD * 3, str(n), decoding=Decoding(20, None, n)) for n in range(4)]
    backend, reference = load(saved), Reference(saved)
    got = answers(backend, requests)
    assert [(reply.text, reply.status) for reply in got] == [reference.reply(each) for each in requests]
    assert got != answers(backend, [replace(each, decoding=Decoding(20)) for each in requests])
    applied = {"temperature": 0, "max_tokens": 20} | own
    applied.pop("do_sample", None)
    assert applied.items() <= backend.notes()["decoding"].items()


def test_the_checkpoints_own_sampling_is_seeded_and_a_raised_limit_goes_on_with_it(folder, tmp_path):
    saved = shutil.copytree(folder(), tmp_path / "model")
    transformers.GenerationConfig(do_sample=True, top_p=0.9, eos_token_id=2).save_pretrained(saved)
    decodings = [Decoding(12, None, 0), Decoding(12, None, 0), Decoding(12, None, 1), Decoding(24, None, 0)]
    first, again, other, longer = answers(load(saved), [ask(LEAD, decoding=each) for each in decodings])
    assert first == again != other
    assert longer.text.startswith(first.text[:-1])


def test_a_template_that_wants_earlier_reasoning_gets_it(folder, tmp_path):
    wants = with_template(folder(), tmp_path, "role }}: ", "role }}: {{ message.reasoning_content }}")

    def after(said):
        return [ask("Again?", before=(Message("user", (LEAD,)), said))]

    reasoned = after(Message("assistant", ("left",), reasoning="<image> first, so "))
    in_text = after(Message("assistant", ("<image> first, so left",)))
    assert answers(load(wants), reasoned) == answers(load(folder()), in_text)
    assert answers(load(folder()), reasoned) == answers(
        load(folder()), after(Message("assistant", ("left",)))
    )


@pytest.mark.parametrize(
    ("architecture", "usual", "needed", "settings"),
    [
        ("idefics3", 32, 96, {"do_image_splitting": True, "size": {"longest_edge": 96}}),
        ("internvl", 32, 96, {"crop_to_patches": True, "min_patches": 9, "max_patches": 9}),
        ("qwen2_vl", 64, 80, {"size": {"shortest_edge": 75**2, "longest_edge": 10**6}}),
        ("gemma4", 32, 92, {"max_soft_tokens": 560}),
        ("gemma3", 32, 32, {}),
        ("llava", 32, 32, {}),
    ],
)
def test_a_picture_keeps_the_size_that_it_needs_or_is_marked_as_shrunk(
    folder, architecture, usual, needed, settings
):
    requests = [ask(Picture(picture(0, 75).read, least), LEAD, decoding=Decoding(5)) for least in (0, 75, 30)]
    any_size, board, coarse = answers(load(folder(architecture)), requests)
    assert (any_size.picture_size, any_size.shrunk) == ((usual, usual), False)
    assert coarse == any_size
    assert (board.picture_size, board.shrunk) == ((needed, needed), needed < 75)
    reference = Reference(folder(architecture), **settings)
    assert (board.text, board.status) == reference.reply(requests[1])
    assert board.usage.input == reference.inputs(requests[1])["input_ids"].shape[1]


def test_the_pictures_of_a_scene_with_steps_say_what_size_they_need(data, tmp_path):
    boards = dolab.generate(
        "mirrors", 3, parameters={"steps": 2}, size=400, style="flat", out=tmp_path / "a.h5"
    )
    for file, least in ((boards, boards.header.attrs["min_size"]), (data("pendulum"), 0)):
        questions = QuestionSet(file, QuestionOptions(tasks="counterfactual"))
        (item,) = questions.items(questions.positions[0], "counterfactual")
        assert [each.least_size for each in questions.request(item).pictures] == [least]


def test_a_folder_is_pinned_by_its_weights_whatever_its_label(tmp_path):
    def ask_folder(seed):
        backend = load(save_tiny_vlm(tmp_path / "model", seed=seed), revision="best")
        return next(answer_all(backend, [(0, ROW[0])]))[1]

    first, again, retrained = map(ask_folder, (0, 0, 1))
    assert (first.cached, again.cached, retrained.cached) == (False, True, False)
    assert first == again != retrained


def test_a_constrained_reply_has_room_for_any_number_of_variables(folder):
    lamps = schema(**{str(n): {"enum": ["on", "off"]} for n in range(40)})
    (reply,) = answers(load(folder()), [replace(BOUND, schema=lamps)])
    jsonschema.validate(json.loads(reply.text), lamps)
