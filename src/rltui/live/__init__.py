"""Keeps experiments current in a thread of their own, and publishes snapshots."""
