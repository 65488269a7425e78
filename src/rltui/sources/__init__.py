"""Records to trials, a package for each producer."""
