"""Trains RLlib's own examples, plays them with rltui, and compares the returns with RLlib's."""
