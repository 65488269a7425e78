"""Decides which checkpoints play, for how many episodes, and which one wins."""
