"""Checkpoints trained here by each Ray, on each API stack. `scripts/old-rays` installs the older ones."""

import json
import os
import subprocess

import pytest

from rltui.evaluation.race.candidates import Candidate
from rltui.evaluation.settings import EvaluationSettings
from tests.evaluation.support import HERE, VERSIONS, python_with_ray


@pytest.mark.ray
@pytest.mark.parametrize("version", ["installed", *VERSIONS])
def test_returns_are_those_of_that_rays_own_evaluation(evaluator, tmp_path, version):
    python = python_with_ray(version)
    script = str(HERE / "train.py")
    env = {**os.environ, "OMP_NUM_THREADS": "1", "HOME": str(tmp_path)}
    trained = subprocess.run([python, script, tmp_path / "runs"], capture_output=True, text=True, env=env)
    assert trained.returncode == 0, trained.stderr[-3000:]
    expected = json.loads((tmp_path / "runs" / "expected.json").read_text())
    assert len(expected) >= 3
    for path, mean in expected.items():
        settings = EvaluationSettings(episodes=3, python=python, imports=(script,))
        (result,) = evaluator.evaluate([Candidate(path, algorithm="PPO")], settings).results
        assert result.failure is None
        # RLlib's filter goes on learning while it plays; ours is frozen.
        assert result.returns == pytest.approx([mean] * 3, rel=0.03 if "-filter" in path else 1e-4), path
        assert sorted(result.by_policy) == (["for_a", "for_b"] if "-turns/" in path else [])
