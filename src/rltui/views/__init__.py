"""The model as Rich renderables, shared by the commands and the TUI."""
