"""Turns the `[keys]` of `config.toml` into the keys of each action, so that no key has two meanings."""

import re
from collections.abc import Iterator, Sequence

from textual.binding import Binding
from textual.keys import Keys, format_key

from rltui.model import UsageError
from rltui.tui.actions import ACTIONS, DEFAULT_KEYS, KEY_LABELS, key_label
from rltui.userdata.config import ConfigProblem, KeyChoice, closest

_FIXED = {"enter": "choose", "ctrl+j": "choose", "escape": "back", "ctrl+c": "quit"}
"""Dialogs rely on these keys, so their actions keep them beside any others."""
_SPELLINGS = {label.lower(): key for key, label in KEY_LABELS.items()}
_SPELLINGS |= {"return": "enter", "del": "delete", "ins": "insert", "control": "ctrl", "option": "alt"}
_SENT_AS = {"ctrl+i": "tab", "ctrl+m": "enter", "ctrl+h": "backspace", "ctrl+[": "escape"}
_SENT_AS |= {"ctrl+space": "ctrl+@", "ctrl+/": "ctrl+underscore"}
_NAMED = {key.value for key in Keys if "<" not in key.value}


def changed_keys(
    choices: Sequence[KeyChoice], *, picking: bool = False
) -> tuple[dict[str, tuple[str, ...]], list[ConfigProblem]]:
    """Return the keys of the actions that do not have their defaults, and what to tell the user."""
    given: dict[str, tuple[str, ...]] = {}
    lines: dict[str, int] = {}
    problems = []
    for choice in sorted(choices, key=lambda choice: choice.action != "palette"):
        try:
            given[choice.action] = _checked(choice, given)
            lines |= dict.fromkeys(given[choice.action], choice.line)
        except UsageError as error:
            problems.append(ConfigProblem(choice.line, str(error)))
    keys = dict(given)
    for id in (id for id in ACTIONS if id not in given):
        keys[id] = tuple(key for key in DEFAULT_KEYS[id] if key not in lines)
        left = f"keeps {key_label(keys[id][0])}" if keys[id] else "is left with no key"
        for key in set(DEFAULT_KEYS[id]) & set(lines):
            text = f"{key_label(key)} is taken from `{id}`, which {left}. Set `{id}` too, or set it to []."
            problems.append(ConfigProblem(lines[key], text))
    if picking:  # a script types b and Enter, whatever its user has set
        keys = {id: tuple(key for key in own if key != "b" or id == "best") for id, own in keys.items()}
        keys["best"] = tuple(dict.fromkeys((*keys["best"], "b")))
        keys["palette"] = keys["palette"] or ("ctrl+p",)
    return {id: own for id, own in keys.items() if own != DEFAULT_KEYS[id]}, problems


def _checked(choice: KeyChoice, given: dict[str, tuple[str, ...]]) -> tuple[str, ...]:
    """Return all the keys that an entry gives its action, or raise `UsageError`."""
    action = choice.action
    if action not in ACTIONS:
        advice = closest(action, ACTIONS, "The actions are listed in docs/keys.md.")
        raise UsageError(f"There is no action `{action}`.", advice)
    keys = [*map(_key_name, _split(choice.keys)), *(key for key, id in _FIXED.items() if id == action)]
    for key in keys:
        label = key_label(key)
        if _FIXED.get(key, action) != action:
            raise UsageError(f"{label} always means `{_FIXED[key]}`.", "Choose another key.")
        if other := next((id for id, own in given.items() if key in own), None):
            raise UsageError(f"{label} is already given to `{other}`.", "Choose another key.")
        if key in DEFAULT_KEYS["palette"] and "palette" not in (action, *given):
            raise UsageError(f"{label} is the only key of `palette`.", "Give `palette` another key first.")
    if action == "palette" and not keys:
        raise UsageError(
            "`palette` needs a key, since it reaches the actions that have none.", "Give it one."
        )
    return tuple(dict.fromkeys(keys))


def _split(texts: Sequence[str]) -> Iterator[str]:
    for text in texts:
        yield from [text] if len(text) == 1 else filter(None, map(str.strip, text.split(",")))


def _key_name(typed: str) -> str:
    """Return Textual's name for a key as people write it, such as `/`, `Ctrl-F`, `F2` or `space`."""
    if len(typed) == 1 and typed.isprintable() and typed.lower() not in _SPELLINGS:
        named = {",": "comma", " ": "space"}.get(typed)
        return named or next(iter(Binding.make_bindings([Binding(typed, "")]))).key
    *modifiers, last = (_SPELLINGS.get(part, part) for part in re.split(r" ?[-+] ?(?=.)", typed.lower()))
    key = "+".join([*sorted(modifiers), last])
    key = _SENT_AS.get(key, key)
    if key in _NAMED or re.fullmatch(r"alt\+[a-z0-9]", key):
        return key
    if re.fullmatch(r"shift\+[a-z]", key):
        return last.upper()
    if len(character := format_key(key)) == 1 and character.isascii() and character.isprintable():
        return _key_name(character)
    examples = 'Write one key, such as "x", "/", "ctrl+f", "F2" or "space".'
    advice = (
        examples if modifiers else closest(key, sorted(name for name in _NAMED if "+" not in name), examples)
    )
    raise UsageError(f"`{typed}` is not a key that a terminal sends.", advice)
