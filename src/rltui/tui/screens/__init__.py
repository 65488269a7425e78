"""The main screen, the experiment picker and the dialogs."""
