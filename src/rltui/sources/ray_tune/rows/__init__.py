"""Reads a trial's rows from the best file that it has."""
