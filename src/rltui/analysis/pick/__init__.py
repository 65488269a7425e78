"""Picks the checkpoint to ship, and says how far to trust it."""
