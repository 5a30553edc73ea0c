import math

import pytest

from dolab.evaluators.horizon import rows


@pytest.fixture(scope="module", autouse=True)
def no_workers():
    """Whether they start would depend on the machine's speed. The tests of workers ask for them."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(rows, "REPAYING_SECONDS", math.inf)
        yield
