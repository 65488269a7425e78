"""The terminal UI. `app` only wires; `session` holds what is shown; `actions` lists every key."""
