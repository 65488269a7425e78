import pytest

from rltui.sources.base import Detail, Options
from rltui.sources.source_set import SourceSet
from tests.support import lines, row


@pytest.mark.parametrize("written", [0, 20])
def test_a_quick_poll_finds_the_first_row_of_a_trial_that_was_seen_without_one(tmp_path, written):
    text, file = lines([row(1, score=1.5)]), tmp_path / "a" / "result.json"
    file.parent.mkdir()
    file.write_text(text[:written])
    sources = SourceSet([str(tmp_path)], Options(follow=True))
    sources.refresh()
    sources.load(Detail.ALL)
    file.write_text(text)
    sources.refresh(thorough=False)
    assert [trial.latest("score") for trial in sources.snapshot().trials] == [1.5]
