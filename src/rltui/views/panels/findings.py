"""Formats the doctor's findings as wrapped lines."""

import re
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from rich.text import Text

from rltui.analysis.doctor.finding import Finding, Severity
from rltui.model import metrics, text
from rltui.views.palette import Palette
from rltui.views.panels.digest import ReadoutGroup
from rltui.views.panels.trial import sentence
from rltui.views.tables.layout import Cell, style_of

BADGES: dict[Severity, Cell] = {
    "error": Cell("✗", "bad"),
    "warning": Cell("!", "warning"),
    "info": Cell("i", "accent"),
}
READABLE_WIDTH = 110
_TRIALS_NAMED = 3
_SHOWN_BY_TRIAL_PANEL = ("trial-error", "interrupted")
_CODE = re.compile(r"`[^`]+`")
_WORD = re.compile(r"\w+(?:[.-]\w+)*")


def badges(findings: Sequence[Finding]) -> dict[str, Severity]:
    """Return each trial's highest severity, by `Trial.key`. `findings` must be in the doctor's order."""
    return {key: finding.severity for finding in reversed(findings) for key in finding.keys}


def doctor_groups(findings: Sequence[Finding], trial_key: str, details_key: str) -> list[ReadoutGroup]:
    """Return the trial panel's lines about a trial's findings. `details_key` opens the doctor's tab."""
    own = [found for found in findings if trial_key in found.keys and found.code not in _SHOWN_BY_TRIAL_PANEL]
    hint, groups = f"{details_key}: details", []
    for found in (found for found in own if found.severity != "info"):
        # A merged finding quotes the numbers of its worst trial, which may be another one.
        words = f"{found.title} ({hint})" if "trial" in found.evidence else found.message
        groups.append(sentence("doctor", words, "warning"))
    if notes := [found.title for found in own if found.severity == "info"]:
        more = f", {text.plural(len(notes) - 1, 'more note')}" if notes[1:] else ""
        groups.append(sentence("doctor", f"{notes[0]} ({hint}{more})", "muted"))
    return groups


def heading(finding: Finding, palette: Palette) -> Text:
    symbol, tone = BADGES[finding.severity]
    style = style_of(tone, palette)
    trials = text.printable(text.listing(finding.trials, _TRIALS_NAMED))
    return Text.assemble((f"{symbol} {finding.code}", f"bold {style}"), "  ", (trials, palette.muted))


def finding_lines(finding: Finding, width: int, palette: Palette) -> list[Text]:
    """Return a finding as the command prints it, under its code and with all of its evidence."""
    body = _body(finding, finding.evidence, width, palette, "  ")
    return wrapped(heading(finding, palette), width) + body


def advice_lines(finding: Finding, width: int, palette: Palette) -> list[Text]:
    """Return a finding without a heading, and with only the evidence that its sentences leave out."""
    said = set(_WORD.findall(f"{finding.message} {finding.advice}"))
    evidence = {
        name: metrics.short_name(value) if name == "metric" and isinstance(value, str) else value
        for name, value in finding.evidence.items()
        if name == "metric" or not said.issuperset(_words_in(name, value))
    }
    return _body(finding, evidence, width, palette, "")


def _body(
    finding: Finding, evidence: Mapping[str, Any], width: int, palette: Palette, lead: str
) -> list[Text]:
    advice = Text(text.printable(finding.advice))
    advice.highlight_regex(_CODE, palette.accent)
    lines = wrapped(Text(text.printable(finding.message)), width, lead)
    lines += wrapped(Text(text.printable(_evidence(evidence)), palette.muted), width, lead)
    return lines + wrapped(advice, width, f"{lead}→ ")


def _words_in(name: str, value: Any) -> Iterator[str]:
    if isinstance(value, Mapping):
        for key, inner in value.items():
            yield from _words_in(key, inner)
    else:
        yield from _WORD.findall(_value(name, value))


def findings_lines(findings: Sequence[Finding], trials: int, width: int, palette: Palette) -> list[Text]:
    lines = [line for finding in findings for line in (*finding_lines(finding, width, palette), Text())]
    return [*lines, Text(summary(findings, trials), "bold")]


def summary(findings: Sequence[Finding], trials: int) -> str:
    nouns = {"error": "error", "warning": "warning", "info": "note"}
    counts = {noun: sum(found.severity == severity for found in findings) for severity, noun in nouns.items()}
    counted = ", ".join(text.plural(count, noun) for noun, count in counts.items() if count)
    among = f" in {text.plural(trials, 'trial')}" if trials or not counted else ""
    return f"{counted or 'Nothing found'}{among}."


def wrapped(content: Text, width: int, lead: str = "") -> list[Text]:
    """Wrap text with a hanging indent as wide as `lead`. Long paths stay whole, so they can be copied."""
    indent = max(len(lead), 2)
    room = max(min(width, READABLE_WIDTH) - indent, 10)
    lines, end = [], 0
    for part in textwrap.wrap(content.plain, room, break_long_words=False, break_on_hyphens=False):
        start = content.plain.index(part, end)
        end = start + len(part)
        lines.append(content[start:end])
    return [Text.assemble(" " * indent if at else lead, line) for at, line in enumerate(lines)]


def _evidence(evidence: Mapping[str, Any]) -> str:
    shown = {name: value for name, value in evidence.items() if name != "trial" and value not in (None, {})}
    return " · ".join(f"{name.replace('_', ' ')}: {_value(name, value)}" for name, value in shown.items())


def _value(name: str, value: Any) -> str:
    if isinstance(value, Mapping):
        return ", ".join(f"{key} {_value(key, inner)}" for key, inner in value.items())
    if isinstance(value, list):
        return ", ".join(_value(name, inner) for inner in value)
    if isinstance(value, (int, float)) and (name == "memory" or name.endswith("_bytes")):
        return text.size(value)
    if isinstance(value, float) and name.endswith("share"):
        return f"{value:.0%}"
    return text.setting(value)
