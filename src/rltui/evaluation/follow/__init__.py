"""Plays each checkpoint of a run as it is saved, and keeps the best so far.

Up to seven new checkpoints race the best so far at once. The result is settled if every other checkpoint lost
a settled race to the winner, or has a wholly worse interval over 70 or more episodes. One bad checkpoint is
passed over, but a failure that a setting would fix stops the following.
"""
