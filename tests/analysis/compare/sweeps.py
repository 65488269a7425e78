"""Small sweeps whose right answers are known."""

from rltui.analysis.ranking.metric import named
from rltui.analysis.ranking.rank import Ranking
from rltui.model.experiment import Experiment, Status, Trial
from rltui.model.history import history_of
from rltui.model.row import Row

EXPERIMENT = Experiment("exp", "/runs/exp")
HIGHEST = Ranking(named("score"), "max")
LOWEST = Ranking(named("score"), "min")


def trial(name, params, scores, *, steps=None, experiment=EXPERIMENT, status=Status.TERMINATED, **fields):
    rows = [
        {"training_iteration": at + 1, "score": score, **({"timesteps_total": steps[at]} if steps else {})}
        for at, score in enumerate(scores)
    ]
    fields.setdefault("config", params)
    history = history_of([Row.of(row) for row in rows])
    return Trial(str(name), experiment, status=status, history=history, params=params, **fields)


def seeded(**finals):
    """A trial for each final score of each choice."""
    return [
        trial(f"{choice}{seed}", {"choice": choice, "seed": seed}, [0, score])
        for choice, scores in finals.items()
        for seed, score in enumerate(scores)
    ]
