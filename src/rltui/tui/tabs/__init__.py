"""The six tabs. A tab draws the session, and posts a message when it needs anything of its screen."""
