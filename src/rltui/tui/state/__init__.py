"""What the TUI shows and what the user has chosen. Nothing here imports a widget."""
