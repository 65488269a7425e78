"""The dialog that shows cross-play as it goes, and its result."""

from rich.text import Text

from rltui.evaluation.settings import CODE_NOTICE
from rltui.evaluation.versus import CrossStandings
from rltui.model.text import printable
from rltui.tui.dialogs.evaluation import StandingsDialog
from rltui.tui.themes import palette_of
from rltui.tui.widgets.lines import wrap
from rltui.views.tables.cross_play import details, heat_map, progress, verdict
from rltui.views.tables.leaderboard import failures

_REDRAW = 0.2
_WORDS_IN_VIEW = 8  # So many lines of the verdict and the warnings must show without scrolling.


class CrossPlayDialog(StandingsDialog[CrossStandings]):
    def __init__(self, title: str) -> None:
        super().__init__(title, _REDRAW, escape="stop")

    def keys_after(self, standings: CrossStandings) -> dict[str, str]:
        keys = {} if standings.best is None else {"enter": "export"}
        if standings.repeated:
            keys["x"] = "sample the actions"
        elif standings.failure is None:
            keys["m"] = "more games"
        return keys

    def lines(self, width: int, height: int) -> list[Text]:
        palette, standings = palette_of(self.app), self.standings
        if standings is None:
            return wrap(self, f"Starting… {CODE_NOTICE}", width, palette.muted)
        if self._over:
            notes = [(sentence, "") for sentence in verdict(standings)]
            notes += [(sentence, palette.bad) for sentence in failures(standings)]
            notes += [(printable(sentence), palette.warning) for sentence in standings.warnings]
            notes += [(sentence, "") for sentence in details(standings)]
        else:
            doing = "Stopping…" if self.cancel.is_set() else progress(standings)
            notes = [(doing, ""), (CODE_NOTICE, palette.muted)]
        words = [line for note, style in notes for line in wrap(self, note, width, style)]
        if standings.failure is not None:
            return words
        grid = heat_map(standings, width, palette)
        fits = len(grid) + min(len(words), _WORDS_IN_VIEW) < self.max_lines
        return [*grid, Text(), *words] if fits else [*words, Text(), *grid]
