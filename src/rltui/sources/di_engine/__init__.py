"""DI-engine runs, from its serial and its middleware pipeline. Each run's folder is one trial.

The serial pipeline writes text logs under `log/` and event files. The middleware pipeline writes only stderr
and event files. Collector and evaluator rewards stay apart, since their scales may differ. A report that
lacks the train iteration or the env steps takes the last count logged before it.

A run is `TERMINATED` if it has `result.pkl` or `ckpt/final.pth.tar`, or says that it converged or reached its
limit. It is `INTERRUPTED` with `ckpt/ckpt_interrupt.pth.tar`, and otherwise `RUNNING` if a log was written in
the last five minutes.
"""
