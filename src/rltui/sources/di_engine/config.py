"""Parse `total_config.py` or `formatted_total_config.py` without running it."""

import ast
import math
import re
from typing import Any

from rltui.formats.text import decode
from rltui.model import text

SIZE_LIMIT = 1 << 20
_DEPTH_LIMIT = 50
_FLOATS = {"inf": math.inf, "nan": math.nan}
# Python warns of an unknown escape, as in a Windows path. Group 1 holds raw strings and known escapes.
_BACKSLASH = re.compile(r"""(\br'[^'\n]*'|\br"[^"\n]*"|\\[\r\n\\'"abfnrtvxuUN0-7])|\\""")


def config_in(content: bytes) -> dict[str, Any]:
    """Return the config, with anything but plain values as source text. Raise ValueError with the cause."""
    if len(content) > SIZE_LIMIT:
        raise ValueError(f"it is larger than {text.size(SIZE_LIMIT)}")
    try:
        module = ast.parse(_BACKSLASH.sub(lambda found: found[1] or "\\\\", decode(content)))
        assigned: dict[str, Any] = {}
        for statement in module.body:
            match statement:
                case ast.Assign([ast.Name(name)], node) if isinstance(value := _value(node, 0), dict):
                    assigned.setdefault(name, value)
    except SyntaxError as error:
        raise ValueError(f"line {error.lineno or 1} is not valid Python") from None
    except (RecursionError, MemoryError):
        raise ValueError("it is nested too deeply") from None
    config: dict[str, Any] | None = assigned.get("exp_config", assigned.get("main_config"))
    if config is None:
        raise ValueError("it sets neither exp_config nor main_config")
    # The formatted file has the types of the policy and the environment in a separate dict.
    for part, kind in assigned.get("create_config", {}).items():
        if isinstance(config.get(part), dict) and isinstance(kind, dict):
            config[part] = {**kind, **config[part]}
    return config


def _value(node: ast.expr, depth: int) -> Any:
    if depth > _DEPTH_LIMIT:
        raise RecursionError
    match node:
        case ast.Constant(str() | float() | None as value):
            return value
        case ast.Constant(int() as number) if abs(number) < 1 << 128:
            return number
        case ast.List(items) | ast.Tuple(items):
            return [_value(item, depth + 1) for item in items]
        case ast.Dict(keys, values):
            pairs = zip(keys, values, strict=True)
            return {str(_value(key, depth + 1)): _value(item, depth + 1) for key, item in pairs if key}
        case ast.Call(ast.Name("dict"), [], keywords):
            return {keyword.arg: _value(keyword.value, depth + 1) for keyword in keywords if keyword.arg}
        case ast.Call(ast.Name("EasyDict"), [inner], []):
            return _value(inner, depth + 1)
        case ast.Call(ast.Name("float"), [ast.Constant(str(name))], []) | ast.Name(name) if name in _FLOATS:
            return _FLOATS[name]
        case ast.UnaryOp(ast.USub(), operand) if isinstance(size := _value(operand, depth + 1), (int, float)):
            return -size
    return ast.unparse(node)
