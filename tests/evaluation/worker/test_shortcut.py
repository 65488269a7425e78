"""Playing on tensors, beside RLlib's own pipeline, on checkpoints that each Ray trains here."""

import json
import os
import subprocess

import pytest

from tests.evaluation.support import HERE, VERSIONS, python_with_ray

pytestmark = pytest.mark.ray

ON_EVERY_RAY = ["filter-rescale", "filter-stack", "lstm-unshared-previous", "subclass"]
FAULTS = ("wrong frame", "wrong rescaling")


@pytest.fixture(scope="module", params=["installed", *(one for one in VERSIONS if one == "2.37")])
def played(request, tmp_path_factory):
    """What `connector_chains.py` found."""
    folder = tmp_path_factory.mktemp("chains")
    names = [] if request.param == "installed" else ON_EVERY_RAY
    command = [python_with_ray(request.param), str(HERE / "connector_chains.py"), folder, *names]
    done = subprocess.run(command, capture_output=True, text=True, env={**os.environ, "OMP_NUM_THREADS": "1"})
    assert done.returncode == 0, done.stderr[-3000:]
    return json.loads((folder / "played.json").read_text())


def test_standard_connectors_play_on_tensors_with_the_actions_and_returns_of_rllibs_pipeline(played):
    chains = {name: result for name, result in played["chains"].items() if name != "subclass"}
    assert len(chains) >= 3
    for name, result in chains.items():
        assert result["same"], name
        assert result["different_actions"] >= 3, name
        assert not result["used_pipeline"], name


def test_a_subclass_of_a_standard_connector_plays_through_the_pipeline(played):
    result = played["chains"]["subclass"]
    assert (result["same"], result["used_pipeline"]) == (True, True)


@pytest.mark.parametrize("fault", FAULTS)
def test_a_mismatch_falls_back_to_the_pipeline_and_changes_no_result(played, fault):
    assert (played[fault]["same"], played[fault]["used_pipeline"]) == (True, True)


def test_the_pipeline_keeps_its_stacked_frames_when_a_long_episode_is_cut_into_chunks(played):
    assert (played["across cuts"]["same"], played["across cuts"]["used_pipeline"]) == (True, False)


def test_the_tensor_policy_is_traced_with_a_dynamic_batch(played):
    if "export" not in played:
        pytest.skip("only the installed Ray is traced")
    assert played["export"] == pytest.approx([0, 0], abs=1e-5)
