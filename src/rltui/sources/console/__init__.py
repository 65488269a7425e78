"""Read Ray's console output as a source.

`unwrap` joins wrapped lines, `scanner` groups them into records, and `sweeps` sorts those by sweep.
`records` and `lines` apply them to the sweep's `state`, which keeps its trials in a `roster`, and `trials`
builds the model from that. `source` runs these stages on a job's one or two `log_file`s, and `notebook` on
each `cell` of a notebook. `job_logs` tells discovery which files are logs.
"""
