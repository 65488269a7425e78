"""Build `Trial` values from what has been read. A trial is rebuilt only when its inputs have changed."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

from rltui.formats.flatten import Flattener
from rltui.model.config import ADDRESS, Config, differing, is_code, lookup, without_addresses
from rltui.model.experiment import Experiment, Exploit, Status, Trial
from rltui.model.history import NO_ROWS, History, history_of
from rltui.model.metrics import TIMESTAMP
from rltui.sources.early_stopping import Ending, early_stops
from rltui.sources.ray_tune.checkpoints.tracker import Links
from rltui.sources.ray_tune.matching import TrialFiles
from rltui.sources.ray_tune.session.staging import Staging
from rltui.sources.ray_tune.state.experiment import TrialFacts, TrialState
from rltui.storage import join, parent_of

_NO_FACTS = TrialFacts()
_ABSENT = object()


class _Swept(NamedTuple):
    names: tuple[str, ...] = ()
    code: tuple[str, ...] = ()
    """The other keys that differ, which hold functions, classes or other objects."""


class _Inputs(NamedTuple):
    """What a trial is built from. Tuples compare by identity first, so an unchanged trial costs little."""

    experiment: Experiment
    swept: _Swept
    config: Config
    status: Status
    facts: TrialFacts
    exploits: tuple[Exploit, ...]
    stopped_before: int | None
    replaced_by: str | None
    folder_contents: object
    state: TrialState | None
    """Only for a trial that has no rows on disk, whose last result comes from the state."""


class _Sweep(NamedTuple):
    """What the swept names are derived from."""

    searched: list[Mapping[str, Any] | None]
    computed: tuple[str, ...]
    configs: list[Config]
    one_run: bool


class Assembler:
    def __init__(self, flattener: Flattener) -> None:
        self._flattener = flattener
        self._built: dict[str, tuple[_Inputs, Trial]] = {}
        self._sweep: _Sweep | None = None
        self._swept = _Swept()

    def trials(
        self,
        all_files: Sequence[TrialFiles],
        experiment: Experiment,
        all_exploits: Mapping[str, tuple[Exploit, ...]],
        staging: Staging | None,
    ) -> tuple[Trial, ...]:
        configs = [_config(files, all_exploits.get(files.id, ())) for files in all_files]
        searched = [files.state.facts.params if files.state else None for files in all_files]
        one_run = all(files.current for files in all_files) and not experiment.population_based
        computed = next((files.state.facts.computed for files in all_files if files.state), ())
        if (sweep := _Sweep(searched, computed, configs, one_run)) != self._sweep:
            self._sweep, self._swept = sweep, _swept_names(sweep)
        known, self._built = self._built, {}
        endings = map(partial(self._ending, experiment=experiment), all_files, configs)
        stops, replacements = early_stops(experiment, endings), _replacements(all_files)
        for at, (files, config) in enumerate(zip(all_files, configs, strict=True)):
            folder, state = files.folder, files.state
            inputs = _Inputs(
                experiment,
                self._swept,
                config,
                files.status(experiment.live),
                state.facts if state else _NO_FACTS,
                all_exploits.get(files.id, ()),
                stops.get(at),
                replacements.get(files.id),
                folder.contents if folder else None,
                None if folder and len(folder.history) else state,
            )
            unchanged = files.id in known and known[files.id][0] == inputs
            trial = known[files.id][1] if unchanged else self._build(files, inputs, staging)
            self._built[files.id] = inputs, trial
        return tuple(trial for _, trial in self._built.values())

    def _ending(self, files: TrialFiles, config: Config, experiment: Experiment) -> Ending:
        last = files.folder.history.last if files.folder else None
        if last is None and files.recorded is Status.TERMINATED:
            last = self._last_result(files.state).last
        stop = files.state.facts.stop if files.state else None
        return Ending(files.status(experiment.live), last, stop or {}, config)

    def _build(self, files: TrialFiles, inputs: _Inputs, staging: Staging | None) -> Trial:
        folder, facts = files.folder, inputs.facts
        feed, names = (folder.feed, folder.checkpoint_names) if folder else (None, [])
        links = (folder.checkpoints.links if folder else None) or (None if names else Links())
        history = folder.history if folder and len(folder.history) else self._last_result(inputs.state)
        configs = tuple(feed.configs) if feed and len(feed.configs) > 1 else ()
        changing = inputs.experiment.population_based
        params, first = _params(
            inputs.swept.names, inputs.config, facts.params or {}, configs, changing=changing
        )
        last = history.last
        log_folders = [folder.path] if folder else []
        if folder and staging and staging.session:
            log_folders.append(join(join(parent_of(staging.folder), "working_dirs"), folder.name))
        elif folder and staging:  # Ray 2.7 to 2.9 run the trial in its staged folder
            log_folders.append(join(staging.folder, folder.name))
        return Trial(
            id=files.id,
            experiment=inputs.experiment,
            path=folder.path if folder else None,
            status=inputs.status,
            history=history,
            config=inputs.config,
            params=params,
            first_params=first,
            differing_code=inputs.swept.code,
            configs=configs,
            exploits=inputs.exploits,
            checkpoints=links.complete if links else None,
            checkpoint_count=len(links.complete if links else names),
            lost_checkpoints=links.lost if links else (),
            restore_checkpoint=links.restore_path if links else None,
            train_runs=links.train_runs if links else (),
            algorithm=facts.algorithm,
            stop=facts.stop or {},
            resources=facts.resources,
            error=(folder.error if folder else None) or facts.error,
            updated=None if last is None else last.finite(TIMESTAMP) or (feed.modified if feed else None),
            log_folders=tuple(log_folders),
            name=facts.name,
            stopped_before=inputs.stopped_before,
            replaced_by=inputs.replaced_by,
            problems=folder.problems if folder else (),
        )

    def _last_result(self, state: TrialState | None) -> History:
        """Return a history of the one result that the state holds."""
        try:
            row = self._flattener.flatten(state.config_and_last_result()[1] if state else {})
        except ValueError:
            return NO_ROWS
        return history_of([row]) if row.iteration else NO_ROWS


def notes_on(trials: Sequence[TrialFiles], *, has_state: bool) -> tuple[str, ...]:
    """Return what the files of these trials cannot show."""
    notes = {trial.folder.feed.limitation for trial in trials if trial.folder and trial.folder.feed}
    if trials and not notes and not has_state:
        notes.add("There are no results here, so nothing can be ranked until it is evaluated.")
    if any(trial.folder is None and trial.state and trial.recorded != Status.PENDING for trial in trials):
        notes.add("For a trial whose folder is missing, the state holds only the last result.")
    return tuple(sorted(filter(None, notes)))


def _replacements(trials: Sequence[TrialFiles]) -> dict[str, str]:
    """Map each trial that a restored run dropped to the one that it started from scratch in its place."""
    dropped = [
        (t.id, t.state) for t in trials if t.state and not t.current and t.recorded != Status.TERMINATED
    ]
    if not dropped:
        return {}
    by_tag = {t.state.facts.tag: t.id for t in trials if t.current and t.state and t.state.resumed}
    return {old: by_tag[tag] for old, state in dropped if (tag := state.facts.tag) and tag in by_tag}


def _swept_names(sweep: _Sweep) -> _Swept:
    """Return the names that Tune searched over. If those may not be all, add the keys that differ."""
    names = dict.fromkeys(name for params in sweep.searched for name in params or ())
    complete = sweep.one_run and bool(names)
    if complete and not sweep.computed:
        return _Swept(tuple(names))
    known, code = [config for config in sweep.configs if config], []
    computed = tuple(f"{name}/" for name in sweep.computed)
    for name in differing(known):
        # Tune's own keys begin with two underscores.
        if name in names or name.startswith("__") or (complete and not f"{name}/".startswith(computed)):
            continue
        values = [lookup(config, name) for config in known]
        if not any(map(is_code, values)):
            names[name] = None
        elif len(set(map(without_addresses, values))) > 1:
            code.append(name)
    return _Swept(tuple(names), tuple(code))


def _config(files: TrialFiles, exploits: tuple[Exploit, ...]) -> Config:
    if files.folder is not None and files.folder.config:
        return files.folder.config
    if files.state is not None:
        return files.state.config_and_last_result()[0]
    return exploits[-1].config if exploits else {}


def _stable_text(value: str, placeholder: str) -> str:
    """Return the text of an object that Tune chose, in a form that is the same in every process."""
    nameless = "<lambda>" in value or " object at " in value
    return ADDRESS.sub(f" {placeholder[:4]}" if nameless and placeholder else "", value)


def _params(
    names: Sequence[str],
    config: Config,
    searched: Mapping[str, Any],
    configs: Sequence[tuple[int, Config]],
    *,
    changing: bool,
) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return the current values, and the first values of those that changed."""
    current, first = {}, {}
    for name in names:
        drawn, now = searched.get(name, _ABSENT), lookup(config, name, _ABSENT)
        placeholder = str(drawn[-1]) if isinstance(drawn, list) and drawn[:1] == ["__ref_ph"] else ""
        if placeholder or drawn == "<pickled object>":
            drawn = _ABSENT  # Tune's stand-in for an object
        if drawn is _ABSENT and configs:
            drawn = lookup(configs[0][1], name, _ABSENT)
        # RLlib's rows can keep a default under the name that was swept, so the drawn value comes first.
        value = now if drawn is _ABSENT or ((changing or configs) and now is not _ABSENT) else drawn
        if isinstance(value, str) and " at 0x" in value:
            current[name] = _stable_text(value, placeholder)
        elif value is not _ABSENT:
            current[name] = value
            if drawn is not _ABSENT and drawn != value and drawn == drawn:
                first[name] = drawn
    return current, first
