"""Reads the experiment's state files."""
