"""Makes `Trial` values from what has been read, and makes one again only when it has changed."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from rltui.formats.flatten import Flattener
from rltui.model.config import Config, differing, lookup
from rltui.model.experiment import Experiment, Exploit, Status, Trial
from rltui.model.history import NO_ROWS, History, history_of
from rltui.model.metrics import TIMESTAMP
from rltui.sources.ray_tune import status
from rltui.sources.ray_tune.matching import Member
from rltui.sources.ray_tune.session.staging import Staging
from rltui.sources.ray_tune.state.experiment import TrialFacts
from rltui.storage import join, parent_of

_NO_FACTS = TrialFacts()
_ABSENT = object()


def status_of(member: Member, *, live: bool) -> Status:
    folder = member.folder
    recorded = member.state.facts.status if member.state else Status.UNKNOWN
    live = live and member.current
    if folder is None:
        return status.judge(recorded, None, failed=False, live=live, has_files=False)
    last = folder.history.last
    failed = status.failed_last(folder.error, folder.error_modified, last)
    # The state is up to 10 s old; a row since then shows that the trial has started or resumed.
    if live and last is not None and member.state and recorded in (Status.PENDING, Status.PAUSED):
        since = int(member.state.written) + (recorded == Status.PAUSED)
        recorded = Status.RUNNING if (last.finite(TIMESTAMP) or 0) >= since else recorded
    return status.judge(recorded, last, failed=failed, live=live, has_files=folder.has_files)


class Assembler:
    def __init__(self, flattener: Flattener) -> None:
        self._flattener = flattener
        self._made: dict[str, tuple[tuple[Any, ...], Trial]] = {}
        self._swept: tuple[list[Any], tuple[str, ...]] = ([], ())

    def trials(
        self,
        members: Sequence[Member],
        experiment: Experiment,
        exploits: Mapping[str, tuple[Exploit, ...]],
        staging: Staging | None,
    ) -> tuple[Trial, ...]:
        configs = [_config(member, exploits.get(member.id, ())) for member in members]
        swept = self._swept_names(members, configs, experiment)
        made = {}
        for member, config in zip(members, configs, strict=True):
            folder, shelf = member.folder, member.folder.shelf if member.folder else None
            # Tuples compare by identity first, so an unchanged trial costs next to nothing here.
            basis = (
                experiment,
                swept,
                config,
                status_of(member, live=experiment.live),
                member.state.facts if member.state else None,
                exploits.get(member.id, ()),
                (folder.history, folder.checkpoint_names, folder.error, folder.problems) if folder else None,
                (shelf.checkpoints, shelf.lost) if shelf else None,
                member.state if folder is None else None,
            )
            known = self._made.get(member.id)
            if known is None or known[0] != basis:
                known = basis, self._trial(member, *basis[:6], staging)
            made[member.id] = known
        self._made = made
        return tuple(trial for _, trial in made.values())

    def _trial(
        self,
        member: Member,
        experiment: Experiment,
        swept: tuple[str, ...],
        config: Config,
        judged: Status,
        facts: TrialFacts | None,
        exploits: tuple[Exploit, ...],
        staging: Staging | None,
    ) -> Trial:
        folder, facts = member.folder, facts or _NO_FACTS
        feed, shelf = (folder.feed, folder.shelf) if folder else (None, None)
        history = folder.history if folder and len(folder.history) else self._last_result(member)
        configs = tuple(feed.configs) if feed and len(feed.configs) > 1 else ()
        params, first = _params(
            swept, config, facts.params or {}, configs, changing=experiment.population_based
        )
        last = history.last
        latest = member.state.record(self._flattener).latest if member.state and shelf else None
        log_folders = [folder.path] if folder else []
        if folder and staging and staging.session:
            log_folders.append(join(join(parent_of(staging.folder), "working_dirs"), folder.name))
        return Trial(
            id=member.id,
            experiment=experiment,
            path=folder.path if folder else None,
            status=judged,
            history=history,
            config=config,
            params=params,
            first_params=first,
            configs=configs,
            exploits=exploits,
            checkpoints=shelf.checkpoints if shelf else None if folder and folder.checkpoint_names else (),
            checkpoint_count=len(shelf.checkpoints if shelf else folder.checkpoint_names if folder else ()),
            lost_checkpoints=shelf.lost if shelf else (),
            restore_checkpoint=join(folder.path, latest) if folder and latest else None,
            algorithm=facts.algorithm,
            stop=facts.stop or {},
            resources=facts.resources,
            error=(folder.error if folder else None) or facts.error,
            updated=None if last is None else last.finite(TIMESTAMP) or (feed.modified if feed else None),
            log_folders=tuple(log_folders),
            problems=folder.problems if folder else (),
        )

    def _last_result(self, member: Member) -> History:
        """All that is left of a trial whose rows are not on disk."""
        result = member.state.config_and_last_result()[1] if member.state else {}
        try:
            row = self._flattener.flatten(result)
        except ValueError:
            return NO_ROWS
        return history_of([row]) if row.iteration else NO_ROWS

    def _swept_names(
        self, members: Sequence[Member], configs: list[Config], experiment: Experiment
    ) -> tuple[str, ...]:
        searched = [member.state.facts.params if member.state else None for member in members]
        one_sweep = all(member.current for member in members) and not experiment.population_based
        basis = [searched, configs, one_sweep]
        if basis != self._swept[0]:
            names = dict.fromkeys(name for params in searched for name in params or ())
            if not (one_sweep and names):
                known = [config for config in configs if config]
                names.update(dict.fromkeys(n for n in differing(known) if _is_a_choice(n, known)))
            self._swept = basis, tuple(names)
        return self._swept[1]


def _config(member: Member, exploits: tuple[Exploit, ...]) -> Config:
    if member.folder is not None and member.folder.config:
        return member.folder.config
    if member.state is not None:
        return member.state.config_and_last_result()[0]
    return exploits[-1].config if exploits else {}


def _is_a_choice(name: str, configs: Sequence[Config]) -> bool:
    """The address in an object's repr differs in every process."""
    return not name.startswith("__") and not any(" at 0x" in str(lookup(c, name)) for c in configs[:3])


def _params(
    names: Sequence[str],
    config: Config,
    searched: Mapping[str, Any],
    configs: Sequence[tuple[int, Config]],
    *,
    changing: bool,
) -> tuple[dict[str, Any], dict[str, Any]]:
    """The current values, and the first values of those that changed."""
    current, first = {}, {}
    for name in names:
        drawn, now = searched.get(name, _ABSENT), lookup(config, name, _ABSENT)
        if drawn == "<pickled object>" or (isinstance(drawn, list) and drawn[:1] == ["__ref_ph"]):
            drawn = _ABSENT  # Tune's placeholder for an object
        if drawn is _ABSENT and configs:
            drawn = lookup(configs[0][1], name, _ABSENT)
        # RLlib's rows can keep a default under the name that was swept, so the drawn value comes first.
        value = now if drawn is _ABSENT or ((changing or configs) and now is not _ABSENT) else drawn
        if value is not _ABSENT:
            current[name] = value
            if drawn is not _ABSENT and drawn != value and drawn == drawn:
                first[name] = drawn
    return current, first
