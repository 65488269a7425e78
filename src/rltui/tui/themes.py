"""The themes. The app always has two, named `dark` and `light`, and the user's choice is one of them."""

import math
import os
from dataclasses import dataclass, replace
from typing import Any, cast

from textual.app import App
from textual.color import BLACK, WHITE, Color
from textual.theme import BUILTIN_THEMES, Theme

from rltui.views.palette import DARK, LIGHT, Palette

# The least contrast with the background, as WCAG defines it.
_TEXT_CONTRAST = 4.5
_CURVE_CONTRAST = 3.0


@dataclass
class PaletteTheme(Theme):
    """A theme with the matching colours for the views, which know nothing of Textual."""

    palette: Palette = DARK


def _theme(name: str, palette: Palette, text: str, raised: str, cursor: str) -> PaletteTheme:
    return PaletteTheme(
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
        palette=palette,
    )


THEMES = {
    "dark": _theme("dark", DARK, "#dfe2e7", "#1d2025", "#233444"),
    "light": _theme("light", LIGHT, "#1c2128", "#eef1f4", "#d9eaf8"),
}
THEME_NAMES = (*THEMES, *sorted(BUILTIN_THEMES))


def palette_of(app: App[Any]) -> Palette:
    palette = cast("PaletteTheme", app.current_theme).palette._replace(colourless=app.no_color)
    return palette if app.console.color_system in ("truecolor", "256") else palette._replace(few_colours=True)


def first_theme(configured: str) -> str:
    """Return `dark` or `light`: the configured theme's side, or else that of the terminal's background."""
    if theme := THEMES.get(configured) or BUILTIN_THEMES.get(configured):
        return "dark" if theme.dark else "light"
    # Some terminals report their background, and 7 and 15 are light.
    return "light" if os.environ.get("COLORFGBG", "").rpartition(";")[2] in ("7", "15") else "dark"


def theme_pair(configured: str) -> list[PaletteTheme]:
    """Return the dark and the light theme: the configured one, and its family's opposite or else ours."""
    pair = dict(THEMES)
    if configured in BUILTIN_THEMES:
        family = [name for name in BUILTIN_THEMES if name.split("-")[0] == configured.split("-")[0]]
        names = {first_theme(name): name for name in (*reversed(family), configured)}
        pair |= {side: _adopted(BUILTIN_THEMES[name], side) for side, name in names.items()}
    return list(pair.values())


def _adopted(theme: Theme, side: str) -> PaletteTheme:
    """Return one of Textual's themes with a palette, and with the variables that our style sheet uses."""
    ours = THEMES[side]
    if theme.ansi:
        palette = _ansi_palette(ours.palette, dark=theme.dark)
        accent, cursor = f"ansi_{palette.accent}", "ansi_bright_black" if theme.dark else "ansi_white"
        variables = {"quiet": f"ansi_{palette.muted}", "line": f"ansi_{palette.axis}", "cursor-row": cursor}
    else:
        palette = _palette(theme, ours.palette)
        accent, line = palette.accent, palette.faded(palette.axis, 0.7)
        variables = {"quiet": palette.muted, "line": line, "cursor-row": palette.faded(accent, 0.16)}
    adopted = PaletteTheme(**vars(theme), palette=palette)
    return replace(adopted, name=side, accent=accent, variables=theme.variables | variables)


def _ansi_palette(base: Palette, *, dark: bool) -> Palette:
    """Return a palette of the terminal's own colours. Their blue is often too dark to read on black."""
    muted, accent, other = ("white", "cyan", "bright_blue") if dark else ("bright_black", "blue", "cyan")
    curves = (accent, "yellow", "green", "magenta", other, "red", "bright_magenta", "default")
    named = base._replace(muted=muted, axis="bright_black", accent=accent, curves=curves)
    return named._replace(good="green", warning="yellow", bad="red", few_colours=True)


def _palette(theme: Theme, base: Palette) -> Palette:
    """Return a palette of the theme's colours. The curves keep our hues, which are easy to tell apart."""
    colours = theme.to_color_system().generate()
    background, text = Color.parse(colours["background"]), Color.parse(colours["foreground"])

    def readable(colour: str, contrast: float = _TEXT_CONTRAST) -> str:
        """Return the colour, made as much lighter or darker as it takes to stand out."""
        steps = (Color.parse(colour).blend(WHITE if theme.dark else BLACK, at / 20) for at in range(21))
        return next(step for step in steps if _contrast(step, background) >= contrast).hex6

    accent = readable(colours["primary"])
    curves = [readable(curve, _CURVE_CONTRAST) for curve in base.curves]
    # The accent draws the first curve, whose own hue replaces the one that looks most like the accent.
    alike = min(
        range(len(curves)), key=lambda at: math.dist(*(Color.parse(c).rgb for c in (curves[at], accent)))
    )
    curves[alike], curves[0] = curves[0], accent
    return base._replace(
        background=background.hex6,
        muted=readable(background.blend(text, 0.6, alpha=1).hex6),
        axis=readable(background.blend(text, 0.3, alpha=1).hex6, 2.5),
        good=readable(colours["success"]),
        warning=readable(colours["warning"]),
        bad=readable(colours["error"]),
        accent=accent,
        curves=tuple(curves),
    )


def _contrast(first: Color, second: Color) -> float:
    def luminance(colour: Color) -> float:
        linear = (c / 12.92 if c <= 0.04045 else ((c + 0.055) / 1.055) ** 2.4 for c in colour.normalized)
        return float(sum(weight * c for weight, c in zip((0.2126, 0.7152, 0.0722), linear, strict=True)))

    darker, lighter = sorted(map(luminance, (first, second)))
    return (lighter + 0.05) / (darker + 0.05)
