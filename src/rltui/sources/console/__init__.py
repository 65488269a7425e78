"""Read Ray's console output as a source.

`unwrap` joins wrapped lines, `scanner` groups them into records, and `sweeps` sorts those by sweep.
`records` and `lines` apply them to the sweep's `state`, which keeps its trials in a `roster`, and `trials`
builds the model from that. `source` runs these stages on a job's one or two `log_file`s, and `notebook` on
each `cell` of a notebook. `job_logs` tells discovery which files are logs.

Ray prints only some results, and rounds most of them, so these rules apply:

- A log is read whole before its trials show, so that no ranking comes from a part of it.
- Boxes have five decimals, so a smaller value reads as 0, and tables have six digits. A value that was
  printed twice keeps its more exact form.
- A table with the user's own columns does not mark where its metrics begin. A column is a metric if a result
  holds it, if it is empty for waiting trials, if it appears late, or if it has a name such as `loss`.
- A sweep is new if Ray names another folder or its trial ids have another prefix, so a resumed one stays one
  experiment.
- A result that could be from several trials of one name is held back until a table shows whose it is.
- Dates decide the order of stdout and stderr. A failure that is older than the last status does not change
  it, and a cancellation is dropped if stdout went on for over three minutes, as that of a requeued job does.
- Train V2 prints no config and no end, so a run that succeeded is `UNKNOWN`. Beside Tune's trials, such runs
  are taken to be theirs.
- A checkpoint that a log names is never picked, since it may be gone or on another machine.
- A dump over 8 MiB or 10,000 wrapped lines, or a config over 64 levels deep, is not read as one.
"""
