"""The dark and the light theme, made from the views' palettes."""

import os
from typing import Any

from textual.app import App
from textual.theme import Theme

from rltui.views.palette import DARK, LIGHT, Palette


def _theme(name: str, palette: Palette, text: str, raised: str, cursor: str) -> Theme:
    return Theme(
        name=name,
        primary=palette.accent,
        accent=palette.accent,
        success=palette.good,
        warning=palette.warning,
        error=palette.bad,
        foreground=text,
        background=palette.background,
        surface=raised,
        panel=raised,
        dark=palette is DARK,
        variables={"quiet": palette.muted, "line": palette.faded(palette.axis, 0.7), "cursor-row": cursor},
    )


THEMES = {
    "dark": _theme("dark", DARK, "#dfe2e7", "#1d2025", "#233444"),
    "light": _theme("light", LIGHT, "#1c2128", "#eef1f4", "#d9eaf8"),
}


def palette_of(app: App[Any]) -> Palette:
    palette = LIGHT if app.theme == "light" else DARK
    return palette if app.console.color_system in ("truecolor", "256") else palette._replace(few_colours=True)


def terminal_theme() -> str:
    """Return the theme that suits the terminal's background. Some report it, and 7 and 15 are light."""
    return "light" if os.environ.get("COLORFGBG", "").rpartition(";")[2] in ("7", "15") else "dark"
