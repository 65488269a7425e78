"""The colours of every view. Each is `#rrggbb` or one of Rich's names, so it also serves as a style."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Palette:
    background: str
    """What faint colours are mixed with. Nothing paints it."""
    muted: str
    axis: str
    good: str
    warning: str
    bad: str
    accent: str
    curves: tuple[str, ...]
    """After Okabe and Ito's colours for colour-blind readers, made to contrast with the background."""
    few_colours: bool = False
    """Whether the terminal has only sixteen, none of which is a faint version of another."""

    def blends(self, colour: str) -> bool:
        """A named colour is the terminal's own, on a background that we cannot know."""
        return colour.startswith("#") and not self.few_colours

    def curve(self, colour: int | str) -> str:
        """The colour in a numbered slot, which has the same hue in both palettes. A string stays as it is."""
        return colour if isinstance(colour, str) else self.curves[colour % len(self.curves)]

    def faded(self, colour: str, strength: float, onto: str | None = None) -> str:
        """The colour at a strength from 0 to 1, over the background or another colour."""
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
)
