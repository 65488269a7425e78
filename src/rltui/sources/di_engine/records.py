"""The record that both text logs and event files are parsed into."""

from dataclasses import dataclass, field

EVALUATOR, COLLECTOR, LEARNER, BUFFER = "evaluator", "collector", "learner", "buffer"
REWARD = "reward_mean"

# A record that marks a moment in the run has one of these as its `worker`.
STARTED, SAVED, CONVERGED, REACHED_LIMIT = "<started>", "<saved>", "<converged>", "<reached limit>"


@dataclass(slots=True)
class RunRecord:
    worker: str
    time: float
    values: dict[str, float] = field(default_factory=dict)
    iteration: int | None = None
    env_steps: int | None = None
    middleware: bool = False
    from_events: bool = False
    checkpoint: str = ""
    """The file that was `SAVED`, with its folder."""

    @property
    def is_evaluation(self) -> bool:
        return self.worker == EVALUATOR and REWARD in self.values
