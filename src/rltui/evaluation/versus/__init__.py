"""Cross-play: the checkpoints of a game for two play each other, and are rated by the results."""

from rltui.evaluation.versus.standings import CrossStandings
from rltui.evaluation.versus.tournament import cross_play

__all__ = ["CrossStandings", "cross_play"]
