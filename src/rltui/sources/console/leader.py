"""Use what Ray or the script prints about the best trial, which is exact where tables are rounded."""

import math
import re
from collections.abc import Collection
from functools import partial
from typing import Any, NamedTuple

from rltui.model import Mode, flattened
from rltui.sources.console.namesakes import closest, has_id, id_in, same_values
from rltui.sources.console.trial_log import TrialLog, full_name
from rltui.sources.console.values import leading_dict

BEST_CONFIG = re.compile(r"(?i)best (?:\w+ )?(?:config|(?:hyper-?)?param)[\w ]{0,40}[:=]? *(?=\{)")


class BestLine(NamedTuple):
    """What `Current best trial` says."""

    id: str
    metric: str
    value: float
    config: dict[str, Any]

    def apply(self, listed: list[TrialLog], trials: Collection[TrialLog]) -> Mode | None:
        """Refine the leader, and return the mode if the trials in the table below the line reveal it."""
        leaders = [trial for trial in trials if id_in(trial.name) == self.id]
        if not leaders:  # a custom name hides its id
            leaders = closest([trial for trial in listed if not has_id(trial.name)], self.config)
            leaders = [one for one in leaders if same_values({self.metric: self.value}, one.last)] or leaders
        if len(leaders) == 1:
            leaders[0].full_config = self.config or leaders[0].full_config
            if leaders[0] in listed:
                leaders[0].refine(self.metric, self.value)
        rows = [trial.rows[-1] for trial in listed if trial.rows and [trial] != leaders]
        values = [
            v for row in rows for name, v in row.items() if full_name(name, [self.metric]) == self.metric
        ]
        tied = partial(math.isclose, self.value, rel_tol=1e-4, abs_tol=5e-3)
        others = [value for value in values if math.isfinite(value) and not tied(value)]
        if others and (self.value > max(others) or self.value < min(others)):
            return "max" if self.value > others[0] else "min"
        return None

    def as_trial(self) -> TrialLog:
        """Return the leader, for a log that prints no table and so shows no other trial."""
        trial = TrialLog(self.id)
        trial.add_config(self.config)
        trial.add_result({self.metric: self.value}, dumped=True, may_repeat=False)
        return trial


def apply_best_config(line: re.Match[str], trials: Collection[TrialLog]) -> None:
    """Take the config that the script prints after the sweep, if it fits just one trial."""
    config = dict(flattened(leading_dict(line.string, line.end()) or {}))
    sharing = [trial for trial in trials if trial.config.keys() & config.keys()]
    if len(fitting := closest(sharing, config)) == 1:
        fitting[0].full_config = {**config, **fitting[0].full_config}
