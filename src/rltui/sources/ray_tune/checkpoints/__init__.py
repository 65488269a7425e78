"""Finds each trial's checkpoints, and links each to the result it was saved at."""
