"""The child process that restores and plays checkpoints.

It runs in the training environment's Python (3.7 or newer), where rltui may not be installed. So it
imports only the standard library, itself by relative imports, and what the checkpoint needs anyway.

It reads one JSON request a line, and answers with events that repeat the request's `id`:

    started   Ray is imported and the request is under way
    script    the training script is running
    loaded    it is restored: the env's `route` and `stage`, the `scored` policies and any `warnings`
    batch     `size` episodes are about to start side by side
    progress  the `step` that a long episode has reached
    episode   `seed`, `score`, `steps`, `by_policy`, `cut`, `info`; `more` until the last of its batch
    frame     a rendering, when the request asks to watch
    guarded   the calls that the import guard `skipped`, and the `endings` of imports that it cut short
    failed    `kind`, `cause`, `advice`, `traceback`; the last event
    done      the last event

A request with a `pair` of checkpoints plays them against each other. Its `loaded` adds the `seats`, their
`spaces` and the env's `config`. Its episodes add each seat's `returns` and a checksum of the `moves`.
Before `failed`, a `suspect` event may name the `seat` that is to blame.

A request to `ship` answers with `exporting` and then `shipped`, whose fields `shipping/job.py` lists.
"""
