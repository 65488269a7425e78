"""Plays each checkpoint of a run as it is saved, and keeps the best so far."""
