import pytest

import dolab
from dolab.evaluators.runs.options import ModelSettings
from dolab.evaluators.runs.usage import Costs, add_usage, reply_usage


def test_cached_replies_are_counted_apart_and_cost_nothing():
    replies = [
        dolab.Reply("", usage=dolab.Usage(1000, 100), cached=cached) for cached in (False, False, True)
    ]
    total = {}
    for reply in [*replies, dolab.Reply("")]:
        add_usage(total, reply_usage(reply))
    summary = Costs.of(total, ModelSettings(price="2.5, 10").prices)
    assert summary.model_dump() == {
        "usage": {"input": 2000, "output": 200},
        "cached_usage": {"input": 1000, "output": 100},
        "cost": pytest.approx(0.007),
    }
    assert "2,000 in and 200 out, which cost 0.0070. Cached replies saved 1,000" in summary.describe_usage()


def test_what_is_not_known_is_not_zero():
    assert set(Costs.of({}, [1, 1]).model_dump().values()) == {None}
    assert Costs.of({"usage": {"input": 1, "output": 1}}, None).cost is None


@pytest.mark.parametrize(
    "given", [{"price": "2"}, {"price": "$2,$3"}, {"price": (1, -1)}, {"price": "nan,1"}, {"name": " "}]
)
def test_bad_labels_are_refused_by_name(given):
    with pytest.raises(dolab.InputError, match=f"`{next(iter(given))}` must be"):
        ModelSettings(**given)
