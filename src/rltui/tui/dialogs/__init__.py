"""Boxes that ask the user something. While one is open, it gets every key."""
