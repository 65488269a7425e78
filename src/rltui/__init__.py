"""The terminal UI for Ray Tune and RLlib experiments. `docs/api.md` states what is public."""

__version__ = "1.0.0"
