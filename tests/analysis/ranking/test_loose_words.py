import pytest

from rltui.analysis.ranking.words import with_words
from rltui.model.experiment import Experiment, Trial

NAMES = ["mlp-relu-h8", "mlp-tanh-h8", "relu"]
TRIALS = [Trial(str(at), Experiment("e", "/e"), name=name) for at, name in enumerate(NAMES)]


@pytest.mark.parametrize(
    ("typed", "found"),
    [("mrh8", NAMES[:1]), ("!relu", NAMES[1:2]), ("mlp !tanh", NAMES[:1]), ("8hm", []), ("lu", NAMES[::2])],
)
def test_words_exclude_and_match_letters_in_order_as_in_fzf(typed, found):
    assert [trial.name for trial in with_words(TRIALS, typed, {})] == found
