"""Every action, listed once. The keys, the footer, the help and the palette all come from this table.

To add a key, add a row here, put its id in the `BINDINGS` of a screen or tab, and write `action_<id>` there.
"""

import sys
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from textual.binding import Binding, BindingType
from textual.keys import format_key


class Action(NamedTuple):
    id: str
    keys: str
    """Textual's names for the default keys, separated by commas. `keys_of` gives those in use."""
    shown: str
    help: str
    footer: str = ""


SECTIONS: dict[str, tuple[Action, ...]] = {
    "Checkpoints": (
        # An Enter typed before the terminal is in raw mode arrives as a line feed.
        Action("choose", "enter,ctrl+j", "⏎", "Open a trial's checkpoints, or export a checkpoint"),
        Action("best", "b", "b", "Go to the best checkpoint of all trials", "best"),
        Action("leader_best", "B", "B", "Go to the best checkpoint of the leading trial"),
        Action("all_trials", "a", "a", "List the checkpoints of all trials, or of one", "all/one"),
        Action("copy", "y", "y", "Copy the checkpoint's path", "copy"),
        Action("copy_config", "C", "C", "Copy the trial's config, as JSON", "copy config"),
        Action("evaluate", "e", "e", "Restore and evaluate the checkpoint (runs its code)", "eval"),
        Action("race", "E", "E", "Race the marked checkpoints, or else the most promising", "race"),
        Action("versus", "V", "V", "In a game for two, play checkpoints against each other"),
        Action("follow", "F", "F", "Play each checkpoint as it is saved, or stop (runs its code)", "follow"),
        Action("watch", "w", "w", "Watch the checkpoint play an episode", "watch"),
        Action("evaluation_settings", "o", "o", "Set how checkpoints are evaluated", "eval options"),
    ),
    "Tables": (
        Action("metric", "m", "m", "Rank by another metric, mode or scope", "rank"),
        Action("filter", "slash", "/", "Filter the trials by words or an expression, or search", "filter"),
        Action("sort", "s", "s", "Sort by a column", "sort"),
        Action("reverse", "S", "S", "Reverse the order"),
        Action("columns", "equals_sign", "=", "Add or drop a column; in Compare, a grouping", "columns"),
        Action("mark", "space", "Space", "Mark a trial or a checkpoint, or pin a metric", "mark"),
        Action("unmark", "u", "u", "Clear the marks"),
        Action("note", "n", "n", "Write a short note on the trial", "note"),
        Action("next_failure", "exclamation_mark", "!", "Go to the next trial that failed", "failed"),
        Action("columns_left", "H,shift+left", "H", "Scroll the table's columns left"),
        Action("columns_right", "L,shift+right", "L", "Scroll the table's columns right", "more columns"),
        Action("save", "ctrl+s,W", "W", "Save the view as a picture, a figure or a table", "save"),
    ),
    "Charts": (
        Action("smoother", "plus", "+", "Smooth more", "smooth"),
        Action("rougher", "minus", "-", "Smooth less"),
        Action("raw", "0", "0", "Do not smooth"),
        Action("axis", "x", "x", "Change the x axis: env steps, iteration, time", "x axis"),
        Action("log_scale", "Y", "Y", "Switch the log scale on or off", "log"),
        Action("left", "left,h", "← h", "Move the value cursor left", "cursor"),
        Action("right", "right,l", "→ l", "Move the value cursor right"),
        Action("zoom_in", "right_square_bracket", "]", "Zoom in at the cursor (or turn the wheel)", "zoom"),
        Action("zoom_out", "left_square_bracket", "[", "Zoom out"),
        Action("pan_left", "less_than_sign", "<", "Pan left"),
        Action("pan_right", "greater_than_sign", ">", "Pan right"),
        Action("view", "v", "v", "In Compare: go to the next view"),
        Action("budget", "T", "T", "In Compare: set how much training the trials are compared at", "budget"),
    ),
    "Moving": (
        Action("up", "up,k", "↑ k", "Move up"),
        Action("down", "down,j", "↓ j", "Move down"),
        Action("page_up", "pageup", "PgUp", "Move a page up"),
        Action("page_down", "pagedown", "PgDn", "Move a page down"),
        Action("first", "home,g", "g", "Go to the first row"),
        Action("last", "end,G", "G", "Go to the last row"),
        Action("next_pane", "tab", "Tab", "Focus the next pane"),
        Action("enlarge", "z", "z", "Enlarge the pane, or shrink it again", "enlarge"),
        Action("trials", "1", "1", "Go to Trials"),
        Action("checkpoints", "2", "2", "Go to Checkpoints"),
        Action("metrics", "3", "3", "Go to Metrics: every metric, the config and errors"),
        Action("compare", "4", "4", "Go to Compare: the search, its parameters, marked trials"),
        Action("doctor", "5", "5", "Go to Doctor: what is wrong, and what to change"),
        Action("logs", "6", "6", "Go to Logs: what the trial and its workers printed"),
        Action("back", "escape", "Esc", "Go back", "back"),
    ),
    "General": (
        Action("reload", "r", "r", "Check every file again"),
        Action("theme", "t", "t", "Switch between dark and light"),
        Action("palette", "colon", ":", "Find an action by name"),
        Action("help", "question_mark", "?", "Show this help", "help"),
        Action("quit", "q,ctrl+c", "q", "Quit", "quit"),
    ),
}
ACTIONS = {action.id: action for section in SECTIONS.values() for action in section}
DEFAULT_KEYS = {action.id: tuple(action.keys.split(",")) for action in ACTIONS.values()}
ACTION_OF_KEY: dict[str, str] = {}
"""The action of each key in use. `use_keys` keeps it current."""
MOVES = {"up": -1, "down": 1, "page_up": -1, "page_down": 1, "first": -sys.maxsize, "last": sys.maxsize}
"""How far each action moves, in rows or in pages."""
TABS = ("trials", "checkpoints", "metrics", "compare", "doctor", "logs")
KEY_LABELS = {"enter": "⏎", "escape": "Esc", "pageup": "PgUp", "pagedown": "PgDn"}
KEY_LABELS |= {"up": "↑", "down": "↓", "left": "←", "right": "→"}

_NEED_SCORES = ("evaluate", "race", "follow")
_NEED_EPISODES = ("versus", "watch")
_HELP_WITHOUT_RL = {
    "evaluate": "Score the checkpoint with your command",
    "follow": "Score each checkpoint as it is saved, or stop",
    "evaluation_settings": "Set a command that scores checkpoints",
    "axis": "Change the x axis: iteration or time",
    "compare": "Go to Compare: the search, parameters, marked trials",
}
_changed_keys: dict[str, Sequence[str]] = {}


def use_keys(changed: Mapping[str, Sequence[str]]) -> dict[str, str]:
    """Give these actions these keys and all others their defaults, and return that as Textual's keymap."""
    _changed_keys.clear()
    _changed_keys.update(changed)
    ACTION_OF_KEY.clear()
    ACTION_OF_KEY.update({key: id for id in ACTIONS for key in keys_of(id) or [trigger_of(id)]})
    return {id: ",".join(keys) or trigger_of(id) for id, keys in changed.items()}


def keys_of(id: str) -> Sequence[str]:
    """Return Textual's names for an action's keys. The user may have left it none."""
    return _changed_keys.get(id, DEFAULT_KEYS[id])


def trigger_of(id: str) -> str:
    """Return a key to simulate for an action. One without keys is bound to a name that no keyboard sends."""
    return next(iter(keys_of(id)), f"no_key_for_{id}")


use_keys({})


def key_label(key: str) -> str:
    """Return a key as the screen names it, such as `/`, `F2` or `Ctrl+F`."""
    if key != "backspace" and len(character := format_key(key)) == 1:
        return character
    return "+".join(KEY_LABELS.get(part, part.capitalize()) for part in key.split("+"))


def shown_keys(id: str) -> str:
    """Return an action's keys as the help lists them, separated by spaces."""
    if id not in _changed_keys:
        return ACTIONS[id].shown
    return " ".join(key_label(key) for key in keys_of(id) if key != "ctrl+j")


def offered(*, can_score: bool = True, is_rl: bool = True) -> dict[str, str]:
    """Return the help of each action that means something for a run, by id and in that run's words."""
    left_out = (*(() if can_score else _NEED_SCORES), *(() if is_rl else _NEED_EPISODES))
    reworded = {} if is_rl else _HELP_WITHOUT_RL
    return {id: reworded.get(id, action.help) for id, action in ACTIONS.items() if id not in left_out}


def bindings(ids: str, through: str = "") -> list[BindingType]:
    """Bind the keys of these space-separated actions to `action_<id>()`, or to `action_<through>(id)`."""
    # Textual runs a priority binding at once, so each key has its effect before the next is routed.
    return [
        Binding(ACTIONS[id].keys, f"{through}({id!r})" if through else id, show=False, priority=True, id=id)
        for id in ids.split()
    ]


def key_for(id: str) -> str:
    """Return an action's first key as the screen names it, or the palette's if the user left it none."""
    return (shown_keys(id) or shown_keys("palette")).split()[0]


def distance(move: str, page: int) -> int:
    """Return the number of rows that one of `MOVES` goes down by."""
    return MOVES[move] * (page if move.startswith("page") else 1)


def footer(ids: str, **labels: str) -> dict[str, str]:
    """Return the footer's labels for these space-separated actions. `labels` replace the usual ones."""
    return {id: labels.get(id, ACTIONS[id].footer) for id in ids.split()}
