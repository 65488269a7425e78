"""Async functions that take the user through several steps, and the screen that they run on."""
