"""What Ray's session folder on this machine shows: staged results, the driver, logs and the cluster."""
