"""Cross-play: the checkpoints of a game for two play each other, and are rated by the results.

The ratings are Massey's. In a zero-sum game, the difference of two predicts their result; in other games a
rating follows a checkpoint's own return. Whether it is settled comes from an asymptotic confidence sequence,
which allows repeated looks. Games are played in the first entrant's env. Among several trained policies
`main` is preferred, and one that trained in one seat also plays the other if the spaces match.
"""

from rltui.evaluation.versus.standings import CrossStandings
from rltui.evaluation.versus.tournament import cross_play

__all__ = ["CrossStandings", "cross_play"]
