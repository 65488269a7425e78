"""What trials are doing: progress, stalls, failures and changes between snapshots."""
