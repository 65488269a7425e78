"""Decides which checkpoints play, for how many episodes, and which one wins.

`timed` is the usual race. `fixed` is that of `--episodes` without `--seconds`. The timed race tests the
leader against each rival by betting (see `evidence`), under these rules:

- Its 5% risk is split over the possible winners.
- A bet needs the range of the scores. The race assumes that a rival can score as much as any episode so far,
  and that the leader can lose its whole score in one. So even equal scores need over a hundred episodes to
  settle at 5%.
- Rare great episodes would break that assumption. So to settle, each rival must play 70 episodes, or as many
  as fit into 40% of the time; one that has only scored 0 needs all 70.
- The exception is a leader within the tolerance of a ceiling, such as a rate of 100%. It wins at once.
- When time is short, episodes go where the expected gain for a second is largest, and some may not play. An
  unsettled race picks the most promising checkpoint, unless the leader is 95% likely to be better.
- A quarter of the time is kept for the winner's fresh episodes. Time allowing, it plays 60 to 1,000, and 300
  where that is quick, because fewer often miss a long tail. If not even three fit, its score comes from the
  episodes that chose it, with a warning.
- Nobody plays more than 20,000 episodes. If every episode scores 0, the race gives up after 300 each.
"""
