"""What real runs meet too rarely to test: outputs that all but tie, and an exporter that is too old."""

from types import SimpleNamespace

import numpy as np
import pytest

pytestmark = pytest.mark.ray


def checked(outputs, action):
    """Check a policy that gives these against RLlib's outputs of 1.0 and 1.000001, and its action 1."""
    from rltui.evaluation.worker.shipping.check import check
    from rltui.evaluation.worker.shipping.reference import Trajectory, Turn

    turn = Turn(observation=0, reward=0.0, outputs=np.float32([1.0, 1.000001]), action=1)
    original = SimpleNamespace(uses_actions=False, action_for=lambda logits: logits.argmax(-1))
    shipped = SimpleNamespace(reset=lambda: None, act=lambda *_: action, outputs=np.float32(outputs))
    return check(lambda _: shipped, [Trajectory(0, None, [turn])], original)


def test_another_action_passes_where_rounding_reverses_a_tie():
    assert checked([1.000001, 1.0], 0)["ties"] == 1


@pytest.mark.parametrize(
    ("outputs", "message"), [([1.0, 1.000001], "action differs"), ([1.1, 1.0], "outputs differ")]
)
def test_another_action_fails_otherwise(outputs, message):
    from rltui.evaluation.worker.failure import Failed

    with pytest.raises(Failed, match=message):
        checked(outputs, 0)


def test_an_onnxscript_that_is_too_old_for_torch_is_not_blamed_on_the_module():
    from rltui.evaluation.worker.failure import Failed
    from rltui.evaluation.worker.shipping.job import _exporting

    with pytest.raises(Failed) as raised, _exporting():
        raise ModuleNotFoundError("No module named 'onnxscript._framework_apis.torch_2_11'")
    assert "--upgrade onnxscript numpy==" in raised.value.advice
