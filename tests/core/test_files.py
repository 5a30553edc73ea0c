import pytest

from dolab.core.errors import InputError
from dolab.core.files import sole_writer


def test_a_lock_file_that_cannot_be_used_is_named_where_others_can(tmp_path):
    (tmp_path / "lock").mkdir()
    with pytest.raises(InputError, match=r"delete .*lock"), sole_writer(tmp_path / "lock", tmp_path):
        pass
    assert [path.name for path in tmp_path.iterdir()] == ["lock"]
