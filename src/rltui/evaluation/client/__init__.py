"""Starts worker processes, and sends them the episodes to play."""
