"""Writes a table for LaTeX's booktabs package. Users' text is escaped, so it cannot become a command."""

import html
import re
from collections.abc import Iterable, Sequence

from rltui.export.tables import cell_text, holds_numbers
from rltui.model.text import MISSING

_GREEK = """
    alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau upsilon phi chi
    psi omega Gamma Delta Theta Lambda Xi Pi Sigma Phi Psi Omega
"""
_SYMBOLS = {"uarr": "uparrow", "darr": "downarrow", "le": "leq", "ge": "geq", "ne": "neq", "infin": "infty"}
"""LaTeX's name for a symbol, by HTML's. They agree on Greek letters."""
_SYMBOLS |= {name: name for name in _GREEK.split()}
_ESCAPES = {
    **{character: f"\\{character}" for character in "&%$#_{}"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\texttt{\char34}",
    "'": r"\textquotesingle{}",
    "`": r"\textasciigrave{}",
    # At the start of a row, these would be read as an argument of the `\\` before it.
    "[": "{[}",
    "*": "{*}",
    "–": "--",
    # pdfLaTeX knows accented letters, but stops at these.
    **{html.unescape(f"&{entity};"): f"$\\{name}$" for entity, name in _SYMBOLS.items()},
}
_MINUS = re.compile(r"(?:^|(?<=, ))-(?=\d|inf)")


def latex_text(header: Sequence[str], rows: Iterable[Sequence[object]], caption: str = "") -> str:
    """Return a `tabular`. Columns of numbers align right, and the caption goes above it as a comment."""
    table = [[MISSING if value is None else cell_text(value) for value in row] for row in (header, *rows)]
    alignments = "".join("r" if holds_numbers(column[1:]) else "l" for column in zip(*table, strict=True))
    first, *others = (" & ".join(map(latex_escaped, row)) + r" \\" for row in table)
    comment = f"% {latex_escaped(cell_text(caption))}. " if caption else "% "
    lines = [comment + r"It needs \usepackage{booktabs}.", f"\\begin{{tabular}}{{{alignments}}}", r"\toprule"]
    return "\n".join([*lines, first, r"\midrule", *others, r"\bottomrule", r"\end{tabular}"]) + "\n"


def latex_escaped(text: str) -> str:
    unjoined = re.sub(r"-(?=-)", "-\0", text)  # LaTeX would make a dash of two hyphens.
    escaped = "".join(_ESCAPES.get(character, character) for character in unjoined).replace("\0", "{}")
    return _MINUS.sub("$-$", escaped)
