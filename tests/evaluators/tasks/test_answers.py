"""What every kind of answer promises."""

import random
from collections import Counter
from statistics import fmean

import jsonschema
import pytest
from vlm_toy import write_toy

import dolab
from dolab.evaluators.tasks.records import FileFacts

KINDS = [
    dolab.YesNo(),
    dolab.IsEdge(("dial", "fan")),
    dolab.WhichTarget(("flag", "dial", "fan")),
    dolab.OneOf(("0", "1", "2", "none")),
    dolab.Labels({"dial": ("low", "high"), "flag": ("limp", "flying")}),
    dolab.Labels({"dial": ["rose", "fell", "stayed"], "weather": ["wet", "dry"]}),
]
each_kind = pytest.mark.parametrize("kind", KINDS, ids=repr)


@pytest.fixture(scope="module")
def facts(tmp_path_factory):
    with dolab.open_pairs(write_toy(tmp_path_factory.mktemp("toy") / "toy.h5", 5)) as pairs:
        return FileFacts.of(pairs, 3)


@each_kind
def test_every_answer_is_read_back_from_a_stored_record(kind, facts):
    for answer in (*kind.answers(), None):
        record = {"question": ["dial", "fan"], "answer": kind.listed()[0]}
        kind.store(record, facts)
        stored = type(kind).from_record(record, facts)
        assert list(stored.answers()) == list(kind.answers())
        assert stored.read(kind.reply(answer), record, facts) == answer


@each_kind
def test_chance_is_the_mean_score_of_guesses_which_are_uniform(kind):
    answers, rng = list(kind.answers()), random.Random(0)
    assert len(answers) == kind.count()
    for name, chance in kind.chance(answers[0]).items():
        assert chance == pytest.approx(fmean(kind.scores(each, answers[0])[name] for each in answers))
    drawn = Counter(answers.index(kind.guess(rng)) for _ in range(300 * len(answers)))
    assert all(240 < drawn[place] < 360 for place in range(len(answers)))


@each_kind
def test_the_schema_takes_the_answers_and_nothing_else(kind):
    validator = jsonschema.Draft202012Validator(kind.schema())
    for answer in kind.answers():
        written = answer if isinstance(answer, dict) else {"answer": answer}
        assert kind.allows(answer) and validator.is_valid(written)
        assert not validator.is_valid(dict.fromkeys(written, "other"))
        assert not validator.is_valid(written | {"more": "yes"})
    assert not validator.is_valid({})
    assert not any(map(kind.allows, ["other", {}, None, True]))


def test_a_number_is_an_option_and_not_a_place_in_the_list(facts):
    kind = dolab.OneOf(["0", "1", "2"])
    assert [kind.read(reply, {}, facts) for reply in ("2.", "Answer: 1", "3")] == ["2", "1", None]
