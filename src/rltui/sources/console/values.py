"""Parse values as Ray prints them: Python literals mixed with object reprs, and rounded numbers."""

import math
import re
from typing import Any

_DEPTH_LIMIT = 64
_WORDS = {"True": True, "False": False, "None": None}
_INTEGER = re.compile(r"[-+]?(?:0|[1-9][0-9]{0,300})")
_FLOAT = re.compile(r"[-+]?(?:(?:(?:0|[1-9][0-9]*)(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?|nan|inf)")
_BOXED_NUMBER = re.compile(
    r"(?:(?:np|numpy)\.(?:float|u?int)\d+|[aA]rray|DeviceArray|\w*[tT]ensor)"
    r"\(\[*([^,()\[\]]+)\]*(?:, *\w+=.*)?\)|"
    r"<tf\.Tensor: shape=\(\), dtype=\w+, numpy=([^>]+)>|np\.(True|False)_"
)
_MAPPING = re.compile(r"(?:\w*Dict|\w*dict|Counter)\((?:<[^()]{0,200}>, )?(?=[\[{])")
_STRING = re.compile(r"""'((?:[^'\\]|\\.)*)'|"((?:[^"\\]|\\.)*)["]""")
_ESCAPED = re.compile(r"\\([\\'\"])")
_PUNCTUATION = re.compile(r"[,:<>()\[\]{}]")
_NAME = re.compile(r"([^=,]+)=")
_CLOSERS = {"[": "]", "(": ")", "{": "}"}


class Rounded(float):
    """A number that Ray rounded to print it, and how far off it may be."""

    error: float

    @classmethod
    def of(cls, value: Any, *, decimals: int | None = None) -> Any:
        """Mark a float as rounded to `decimals`, or to a table's six digits. Other values pass through."""
        if not isinstance(value, float) or not math.isfinite(value):
            return value
        rounded = cls(value)
        rounded.error = abs(value) * 5e-6 if decimals is None else 0.5 * 10**-decimals
        return rounded


def uncertainty(value: Any) -> float:
    if isinstance(value, str) and value.startswith("..."):
        return math.inf
    return value.error if isinstance(value, Rounded) else 0.0


def agree(first: Any, second: Any) -> bool:
    """Return whether these may be the same value, printed with different rounding."""
    error = uncertainty(first) + uncertainty(second)
    if isinstance(first, (int, float)) and isinstance(second, (int, float)):
        both_nan = first != first and second != second
        # A table prints 1000000.4 as 1e+06, and 2.0000001 as 2.
        return both_nan or math.isclose(first, second, rel_tol=5e-6, abs_tol=error * 1.001)
    return error == math.inf or str(first) == str(second)


def scalar(text: str) -> Any:
    """Return the number, boolean or None that the text spells, or else the text."""
    if _INTEGER.fullmatch(text):
        return int(text)
    if _FLOAT.fullmatch(text):
        return float(text)
    if boxed := _BOXED_NUMBER.fullmatch(text):
        return scalar(boxed[boxed.lastindex or 0].strip())
    return _WORDS.get(text, text)


def literal(text: str) -> Any:
    """Parse a whole value, such as a table cell. Text that is not a literal is returned unchanged."""
    if text[:1] not in _CLOSERS and not _MAPPING.match(text):
        return scalar(text)
    try:
        value, end = _value(text, 0, 0)
    except ValueError:
        return text
    return value if end == len(text) else text


def leading_dict(text: str, at: int) -> dict[str, Any] | None:
    """Parse the dict that starts at this position, or return None if no whole one does."""
    try:
        value = _value(text, at, 0)[0]
    except ValueError:
        return None
    return value if isinstance(value, dict) else None


def assignments(text: str) -> dict[str, Any]:
    """Parse `loss=0.5,info={'a': 1}`. Strings are unquoted here, so what does not parse is skipped."""
    found, at = {}, 0
    while at < len(text):
        if name := _NAME.match(text, at):
            try:
                found[name[1].strip()], at = _value(text, name.end(), 0)
            except ValueError:
                break
        at = text.find(",", at) + 1 or len(text)
    return found


def _value(text: str, at: int, depth: int, *, is_key: bool = False) -> tuple[Any, int]:
    if depth > _DEPTH_LIMIT:
        raise ValueError("nested too deeply")
    at = _after_space(text, at)
    if quoted := _STRING.match(text, at):
        content = quoted[1] or quoted[2] or ""
        return _ESCAPED.sub(r"\1", content) if "\\" in content else content, quoted.end()
    if text[at : at + 1] in _CLOSERS:
        return _collection(text, at, depth)
    if mapping := _MAPPING.match(text, at):
        inner, end = _collection(text, mapping.end(), depth)
        # Before Python 3.12, an OrderedDict prints as a list of pairs.
        if isinstance(inner, list) and all(isinstance(pair, list) and len(pair) == 2 for pair in inner):
            inner = {str(name): value for name, value in inner}
        if isinstance(inner, dict) and text.startswith(")", end):
            return inner, end + 1
    end = _end_of_repr(text, at, ",:" if is_key else ",")
    return scalar(text[at:end].strip()), end


def _collection(text: str, at: int, depth: int) -> tuple[Any, int]:
    closer = _CLOSERS[text[at]]
    items: list[Any] = []
    pairs: dict[str, Any] = {}
    at = _after_space(text, at + 1)
    while not text.startswith(closer, at):
        item, at = _value(text, at, depth + 1, is_key=closer == "}")
        at = _after_space(text, at)
        if text.startswith(":", at):
            pairs[str(item)], at = _value(text, at + 1, depth + 1)
            at = _after_space(text, at)
        else:
            items.append(item)
        if text.startswith(",", at):
            at = _after_space(text, at + 1)
        elif not text.startswith(closer, at):
            raise ValueError("not closed")
    return (pairs if closer == "}" and not items else items), at + 1


def _end_of_repr(text: str, at: int, stops: str) -> int:
    """Return where a repr like `<class 'a.B'>` or `Box(-1.0, 1.0, (4,), float32)` ends."""
    depth = angles = 0
    for mark in _PUNCTUATION.finditer(text, at):
        character = mark[0]
        if character in "([{":
            depth += 1
        elif character in ")]}":
            depth -= 1
        elif character == "<":
            angles += mark.start() == at or angles > 0
        elif character == ">":
            angles = max(angles - 1, 0)
        if depth < 0 or (character in stops and not depth and not angles):
            return mark.start()
    return len(text)


def _after_space(text: str, at: int) -> int:
    while text[at : at + 1].isspace():
        at += 1
    return at
