"""Compares groups of trials over their seeds, and finds the parameters that matter."""
