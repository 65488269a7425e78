"""Finds what is wrong with an experiment, and says what to change. docs/doctor.md lists the rules."""
