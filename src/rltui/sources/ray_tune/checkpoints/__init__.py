"""Finds each trial's checkpoints, and links each to the result it was saved at.

Only complete checkpoints are offered. A complete one holds a file besides markers, and `algorithm_state.*` if
RLlib wrote it with a manifest. While its trial may be running, two looks a second apart (five on remote
storage) must also find its files unchanged, which a wrong clock on a file server cannot fool. File sizes are
not judged.
"""
