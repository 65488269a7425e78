"""The colours of every view. Each is `#rrggbb` or one of Rich's names, so it also serves as a style."""

from typing import NamedTuple


class Palette(NamedTuple):
    background: str
    """The colour that faded colours are mixed with. It is never painted."""
    muted: str
    axis: str
    good: str
    warning: str
    bad: str
    accent: str
    curves: tuple[str, ...]
    """Based on Okabe and Ito's palette for colour-blind readers, adjusted to contrast with the background."""
    few_colours: bool = False
    """Whether the terminal has only sixteen colours, which is too few for fading."""
    colourless: bool = False
    """Whether the user has turned colours off, so that only shapes can tell things apart."""
    shades: tuple[str, ...] = ()
    """Seven backgrounds for a heat map, from red to blue. A terminal with 256 colours has each exactly."""

    def blends(self, colour: str) -> bool:
        """Return whether a colour can be faded. A named one cannot, since the terminal defines it."""
        return colour.startswith("#") and not self.few_colours

    def curve(self, colour: int | str) -> str:
        """Return the curve colour with this index, which has the same hue in both palettes, or a string."""
        return colour if isinstance(colour, str) else self.curves[colour % len(self.curves)]

    def faded(self, colour: str, strength: float, onto: str | None = None) -> str:
        """Return the colour at a strength from 0 to 1, over the background or another colour."""
        if not self.blends(colour):
            return f"dim {colour}"
        pairs = zip(_channels(colour), _channels(onto or self.background), strict=True)
        return "#" + "".join(f"{round(under + (over - under) * strength):02x}" for over, under in pairs)


def _channels(colour: str) -> tuple[int, int, int]:
    from rich.color import Color

    return Color.parse(colour).get_truecolor()


DARK = Palette(
    background="#121212",
    muted="#949ba6",
    axis="#5c636e",
    good="#4cc79a",
    warning="#e8b339",
    bad="#ff7b72",
    accent="#56b4e9",
    curves=("#56b4e9", "#e69f00", "#1fbf92", "#dd8ab8", "#f0e442", "#ec6a2c", "#8585ff", "#d0d0d0"),
    shades=("#af0000", "#870000", "#5f0000", "#262626", "#00005f", "#005f87", "#005fd7"),
)
LIGHT = Palette(
    background="#ffffff",
    muted="#5d6570",
    axis="#9aa1ab",
    good="#00734f",
    warning="#8a5d00",
    bad="#c0271d",
    accent="#0068a5",
    curves=("#0072b2", "#b87400", "#008a63", "#b8508a", "#6b6400", "#c43c00", "#4530b8", "#404040"),
    shades=("#ff8787", "#ffafaf", "#ffd7d7", "#eeeeee", "#d7ffff", "#afd7ff", "#87afff"),
)
