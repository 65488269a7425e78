"""What Ray's session on this machine shows: staged results, and whether the driver is alive."""
