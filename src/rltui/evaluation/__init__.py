"""Restoring checkpoints and playing them in child processes, singly or in a race."""
