"""The two full screens: the experiment picker, and the main screen with its tabs."""
