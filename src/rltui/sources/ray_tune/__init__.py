"""Folders that Ray Tune, RLlib and Ray Train wrote, in any version."""
