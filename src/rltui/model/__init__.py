"""Plain data with no I/O: experiments, trials, rows, checkpoints and errors."""
