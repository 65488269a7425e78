"""Exchanges with the user that take several steps, each on behalf of the main screen."""
