"""Writes a checkpoint as a folder that plays without Ray. The export itself runs in the worker."""
