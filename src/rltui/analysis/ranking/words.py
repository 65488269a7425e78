"""Matches trials by bare words, as fzf does. Only a filter that is typed in the TUI may be words."""

import re
from collections.abc import Mapping, Sequence

from rltui.analysis.activity.tracebacks import exception_line
from rltui.analysis.ranking.parameters import setting_of, shown_settings
from rltui.analysis.ranking.selection import Fields, status_word
from rltui.model import Status, Trial, UsageError, text
from rltui.model.experiment import cached_per_trial

_SYNTAX = re.compile(r"""(?<=\S)!|!(?!\w)|[<>=()\[\]{}"'`&|;,*#]|(?<!\S)(?:and|or|not|in|[^\w\s]+)(?!\S)""")
_SYNONYMS = {"TERMINATED": "terminated done", "ERROR": "error failed"}


def are_words(typed: str, fields: Fields) -> bool:
    """Return whether a filter is bare words. One that is a valid condition, such as `error`, is not."""
    if not typed or _SYNTAX.search(typed) or typed.lower() in ("true", "false"):
        return False
    if not fields.is_one_name(typed):
        return True
    try:
        fields.condition(typed)
    except UsageError:
        return True
    return False


def with_words(trials: Sequence[Trial], typed: str, notes: Mapping[str, str]) -> list[Trial]:
    """Return the trials that have every word in their id, name, status, parameters, error or note.

    As in fzf, `!word` excludes. If nothing matches, a name matches that has each word's letters in order.
    Among several experiments, their names count too, and so do the settings in which they differ.
    """
    words = [word for word in typed.casefold().split() if not word.startswith("!")]
    unwanted = [word[1:] for word in typed.casefold().split() if word.startswith("!")]
    samples = {trial.experiment.path: trial for trial in trials}
    shared = dict.fromkeys(samples, "")
    if len(samples) > 1:
        names = shown_settings(list(samples.values()))
        for path, trial in samples.items():
            values = (setting_of(trial, name) for name in names if name not in trial.params)
            shown = [text.setting(value) for value in values if value is not None]
            shared[path] = " ".join([trial.experiment.name, *shown]).casefold()

    def has_all(trial: Trial, loosely: bool = False) -> bool:
        known = f"{_words_of(trial)} {shared[trial.experiment.path]} {notes.get(trial.key, '').casefold()}"
        name = (trial.name or "").casefold() if loosely else ""
        wanted = all(word in known or _has_in_order(name, word) for word in words)
        return wanted and not any(word in known for word in unwanted)

    return list(filter(has_all, trials)) or [trial for trial in trials if has_all(trial, loosely=True)]


def _has_in_order(name: str, letters: str) -> bool:
    rest = iter(name)
    return all(letter in rest for letter in letters)


@cached_per_trial
def _words_of(trial: Trial) -> str:
    status = status_word(trial)
    error = exception_line(trial) if trial.status is Status.ERROR else None
    values = map(text.setting, (*trial.params.values(), *trial.first_params.values()))
    return " ".join(
        [trial.id, trial.name or "", _SYNONYMS.get(status, status), *values, error or ""]
    ).casefold()
