"""Ray Train v2, whose runs keep their checkpoints in folders of their own, also when Tune started them."""
