from rltui.evaluation.race.candidates import recorded_algorithm
from tests.evaluation.support import model
from tests.support import real_experiments


def test_an_old_checkpoint_named_by_path_gets_its_algorithm_from_its_trial(tmp_path):
    saved = next(real_experiments().glob("ray-1.13/ppo-cartpole/PPO_*/checkpoint_*"))
    assert recorded_algorithm(str(saved)) == "PPO"
    assert recorded_algorithm(str(model(tmp_path, "loose", 1))) is None
