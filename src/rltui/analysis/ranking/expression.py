"""Filters and derived metrics: a small part of Python's syntax, interpreted here and never run."""

import ast
import math
import operator
import re
import warnings
from collections.abc import Callable, Collection
from typing import Any

from rltui.model import UsageError

LENGTH_LIMIT = 2000

Lookup = Callable[[str], Any]
_Compiled = Callable[[Lookup], Any]

_NOT_A_WORD = (
    r"""(?P<string>"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*')|`(?P<quoted>[^`]+)`"""
    r"|(?P<number>(?:\d[\d_]*\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)"
)
_TOKEN = re.compile(_NOT_A_WORD + r"|(?P<word>[^\W\d]\w*(?:/\w+)*)")
# Libraries name metrics `test-error`, `recall@10`, `model.lr` and `metrics/mAP50-95(B)`.
_JOINED_WORDS = re.compile(_NOT_A_WORD + r"|(?P<joined>(?P<first>[^\W\d]\w*)(?:[-./@:]\w+|\(\w+\)){0,12})")
_KEYWORDS = frozenset({"and", "or", "not", "in"})
_CONSTANTS = {"true": True, "false": False, "none": None, "null": None}
_FUNCTIONS: dict[str, Callable[..., Any]] = {"abs": abs, "min": min, "max": max}
_FUNCTIONS |= {name: getattr(math, name) for name in ("log", "log10", "exp", "sqrt")}
_ARITHMETIC: dict[type[ast.operator], Callable[[float, float], float]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: math.pow,
}
_COMPARISONS: dict[type[ast.cmpop], Callable[[Any, Any], Any]] = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.In: lambda item, within: item in within,
    ast.NotIn: lambda item, within: item not in within,
}
_HELP = "Use names, numbers, quoted text, + - * /, comparisons, and, or, not, in; odd names go in backticks."
_MISTAKES = {
    r"(?<![=!<>])=(?!=)": "To compare, write == and not =.",
    r"[&|;]": "Join conditions with `and` or `or`.",
    r"\bin\s+[^\s(\[{]+\s*,": "Put the choices in brackets: seed in (1, 2).",
    r"\d,\d": "Write numbers without commas: 1000000, 1e6 or 0.05.",
}
"""Advice by a pattern in the text, for an expression that is refused."""


class Expression:
    """A parsed expression. Call it with a function that gives each name's value.

    A missing value is None: arithmetic on it gives None, and it is neither less nor greater.
    `is_name` tells a slash path such as `learners/loss` from the division `return/length`,
    and the name `test-error` from a subtraction.
    """

    def __init__(self, text: str, is_name: Callable[[str], bool] = lambda _: False) -> None:
        self.text = text.strip()
        self.names: list[str] = []
        self._is_name = is_name
        if len(self.text) > LENGTH_LIMIT:
            raise UsageError(f"The expression is longer than {LENGTH_LIMIT} characters.", "Shorten it.")
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                quoted = _JOINED_WORDS.sub(self._quoting_names, self.text)
                tree = ast.parse(_TOKEN.sub(self._placeholder, quoted).strip(), mode="eval").body
            self._tree, self._evaluate = tree, self._compile(tree)
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            raise UsageError(f"`{self.text}` is not a valid expression.", self._advice(_HELP)) from None

    def __call__(self, lookup: Lookup) -> Any:
        return self._evaluate(lookup)

    def require_condition(self, node: ast.expr | None = None) -> list[str]:
        """Raise `UsageError` unless it is true or false. Return the names that it tests with no comparison.

        Python would count a list, a text or a number as true, and the filter would match every trial.
        """
        node = node or self._tree
        if isinstance(node, ast.BoolOp):
            return [name for part in node.values for name in self.require_condition(part)]
        if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not):
            return self.require_condition(node.operand)
        if isinstance(node, ast.Name):
            return [self.names[int(node.id[1:])]]
        if isinstance(node, ast.Compare) or isinstance(getattr(node, "value", None), bool):
            return []
        if isinstance(node, (ast.Tuple, ast.List, ast.Set)):
            advice = self._advice("Join conditions with `and` or `or`, not with a comma.")
        elif isinstance(node, ast.Constant) and node is not self._tree:
            advice = "Each side of `and` or `or` needs its own comparison. Or list choices: seed in (1, 2)."
        elif isinstance(node, ast.Constant) and isinstance(node.value, str):
            advice = f"It is quoted text. Leave out the quotes around it: {node.value}"
        else:
            advice = "Compare a name with a value, as in lr < 0.01."
        raise UsageError(f"The filter `{self.text}` is not a condition.", advice)

    def _advice(self, otherwise: str) -> str:
        return next((tip for pattern, tip in _MISTAKES.items() if re.search(pattern, self.text)), otherwise)

    def _quoting_names(self, token: re.Match[str]) -> str:
        """Return the token with backticks around each known name that would read as arithmetic."""
        if (joined := token["joined"]) is None:
            return token[0]
        starts = (joined[: word.end()] for word in re.finditer(r"\w+\)?", joined))
        odd = [start for start in starts if re.search(r"[^\w/]", start)]
        name = next(filter(self._is_name, reversed(odd)), None)
        rest = _JOINED_WORDS.sub(self._quoting_names, joined.removeprefix(name or token["first"]))
        return (f"`{name}`" if name else token["first"]) + rest

    def _placeholder(self, token: re.Match[str]) -> str:
        """Return the token with each name replaced by `_0`, `_1`…, since some names are Python keywords."""
        word = token["word"]
        if token["quoted"]:
            return self._slot(token["quoted"])
        if word is None or word in _KEYWORDS:
            return token[0]
        if word in _FUNCTIONS and token.string[token.end() :].lstrip().startswith("("):
            return word
        if word.lower() in _CONSTANTS:
            return repr(_CONSTANTS[word.lower()])
        parts = word.split("/")
        if not self._is_name(word) and all(part.isdigit() or self._is_name(part) for part in parts):
            return "/".join(part if part.isdigit() else self._slot(part) for part in parts)
        return self._slot(word)

    def _slot(self, name: str) -> str:
        if name not in self.names:
            self.names.append(name)
        return f" _{self.names.index(name)} "

    def _compile(self, node: ast.expr) -> _Compiled:
        if isinstance(node, ast.Constant) and isinstance(node.value, (str, int, float, type(None))):
            constant = node.value
            return lambda _: constant
        if isinstance(node, ast.Name) and node.id[1:].isdigit():
            name = self.names[int(node.id[1:])]
            return lambda lookup: lookup(name)
        if isinstance(node, (ast.List, ast.Tuple, ast.Set)):
            items = list(map(self._compile, node.elts))
            return lambda lookup: [item(lookup) for item in items]
        if isinstance(node, ast.BoolOp):
            parts, combine = list(map(self._compile, node.values)), all if type(node.op) is ast.And else any
            return lambda lookup: combine(part(lookup) for part in parts)
        if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not):
            operand = self._compile(node.operand)
            return lambda lookup: not operand(lookup)
        if isinstance(node, ast.UnaryOp) and isinstance(node.op, (ast.USub, ast.UAdd)):
            return self._numeric(operator.neg if isinstance(node.op, ast.USub) else float, [node.operand])
        if isinstance(node, ast.BinOp) and type(node.op) in _ARITHMETIC:
            return self._numeric(_ARITHMETIC[type(node.op)], [node.left, node.right])
        if isinstance(node, ast.Call) and getattr(node.func, "id", "") in _FUNCTIONS and not node.keywords:
            return self._numeric(_FUNCTIONS[getattr(node.func, "id", "")], node.args)
        if isinstance(node, ast.Compare) and all(type(op) in _COMPARISONS for op in node.ops):
            return self._comparison(node)
        raise ValueError(type(node).__name__)

    def _numeric(self, function: Callable[..., Any], arguments: Collection[ast.expr]) -> _Compiled:
        parts = list(map(self._compile, arguments))

        def evaluate(lookup: Lookup) -> float | None:
            values = [part(lookup) for part in parts]
            if not all(isinstance(value, (int, float)) for value in values):
                return None
            try:
                return float(function(*map(float, values)))
            except (ArithmeticError, ValueError, TypeError):
                return math.nan

        return evaluate

    def _comparison(self, node: ast.Compare) -> _Compiled:
        first, rest = self._compile(node.left), list(map(self._compile, node.comparators))
        steps = list(zip([_COMPARISONS[type(op)] for op in node.ops], rest, strict=True))

        def evaluate(lookup: Lookup) -> bool:
            left = first(lookup)
            for test, part in steps:
                right = part(lookup)
                try:
                    if not test(left, right):
                        return False
                except TypeError:
                    return False
                left = right
            return True

        return evaluate
