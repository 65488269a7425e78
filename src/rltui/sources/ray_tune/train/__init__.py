"""Ray Train v2, whose runs keep their checkpoints in folders of their own, also when Tune started them.

A run's checkpoints are those that its snapshot lists, and its iteration counts the calls of `train.report`. A
name that was used twice has the score of its last save. If a Tune trial's row and the snapshot disagree, the
snapshot's score counts.

A trial's run is found by the rows' `checkpoint_path`, which `TuneReportCallback` reports, or by the trial's
id in the name of a folder beside the experiment. Both together prove that it is the trial's. With the id
alone, its oldest checkpoint must be dated within the trial's time, or without dates the trial's last row must
repeat one of its scores. With the rows alone, no checkpoint may be dated before the trial, and the rows must
repeat its reports; with dates, one score in the last row is enough. Any other run stays a trial of its own.

The runs of a moved experiment are looked for at the same place relative to it, then in and beside it, then
where the rows say. A copy never uses the original's runs. The overview reads no files to tell runs from
experiments, so it leaves them out only if most of a sweep's trials have one that is named after their id.
"""
