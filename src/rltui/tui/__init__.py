"""The terminal UI. A package imports only later ones: screens, tabs, flows, dialogs, widgets, state."""
