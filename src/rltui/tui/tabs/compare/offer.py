"""Decides which of Compare's views make sense for a run, and which is the most useful."""

from functools import lru_cache

from rltui.analysis.ranking.key_metrics import is_rl
from rltui.analysis.ranking.parameters import identity, is_seed, shown_settings
from rltui.model import Snapshot

_TRIALS_OF_A_SEARCH = 8  # With fewer configs and no sampled parameter, a table of them all says more.
_TRIALS_TO_PLOT = 3


@lru_cache(maxsize=1)
def views_for(snapshot: Snapshot, has_two_metrics: bool) -> dict[str, str]:
    """Return the title of each view to offer, by its name. The first is the one to open on."""
    trials, several = snapshot.trials, len(snapshot.experiments) > 1
    names = [name for name in snapshot.param_names if not is_seed(name)]
    configs = {(t.experiment.path, *(identity(t.params.get(name)) for name in names)) for t in trials}
    pbt = any(trial.experiment.population_based or trial.exploits for trial in trials)
    repeats = len(configs) < len(trials) and not pbt
    has_seeds = len(names) < len(snapshot.param_names)
    # A sampler may draw one config twice by chance, which does not make the search a study of seeds.
    mostly_repeats = repeats and (has_seeds or 2 * len(configs) <= len(trials))
    sampled = any(experiment.ranges for experiment in snapshot.experiments)
    plots = len(trials) >= _TRIALS_TO_PLOT
    searches = plots and not pbt and len(configs) > 1
    varied = 0 if pbt else sum(not is_seed(n) for n in shown_settings(trials)) if several else len(names)
    offered = {
        "parameters": ("Parameters", varied > 0 and len(trials) > 1),
        "experiments": ("Experiments", several),
        "ancestry": ("PBT", pbt),
        "progress": ("Progress", searches),
        "tradeoff": ("Trade-off", plots and has_two_metrics),
        "heat map": ("Heat map", plots and varied > 1),
        "groups": ("Seeds" if repeats and (has_seeds or is_rl(snapshot)) else "Groups", True),
    }
    useful = {
        "experiments": True,
        "ancestry": True,
        "groups": mostly_repeats,
        "tradeoff": bool(snapshot.objectives),
        "progress": sampled or len(configs) >= _TRIALS_OF_A_SEARCH,
    }
    titles = {name: title for name, (title, applies) in offered.items() if applies}
    first = next((name for name, is_useful in useful.items() if is_useful and name in titles), "groups")
    order = list(dict.fromkeys([first, *titles]))
    order.insert(2, "side by side")  # It is always two presses away.
    return {name: titles.get(name, "Side by side") for name in order}
