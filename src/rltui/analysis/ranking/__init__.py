"""Resolves metrics and filters, and ranks trials and checkpoints."""
