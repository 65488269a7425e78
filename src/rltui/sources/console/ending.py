"""Find what ended a run in its log: the driver's traceback, or a message from Slurm or the shell."""

import re
from dataclasses import dataclass

from rltui.sources.console.facts import epoch
from rltui.sources.console.unwrap import STAMP, opens_record

TRACEBACK = "Traceback (most recent call last):"
_TEXT_LIMIT = 100_000
_MESSAGE_LINES = 40
_JOB_LINES = 12
_GRACE_SECONDS = 180  # Slurm lets a job that it has cancelled go on printing for 30 s by default.

_FRAME = re.compile(r'  File "(.+)", line \d+(?:, in (.+))?$')
_CHAINS = ("During handling of the above exception", "The above exception was the direct cause")
_EXCEPTION = re.compile(r"[\w.]*(?:Error|Exception|Interrupt|Exit)\b(?:\(\w+\))?(?::|$)|ray::")
_OTHER_OUTPUT = re.compile(
    r"Exception (?:ignored|in thread)|Error in (?:atexit|sys\.)|wandb:|srun:|slurm|\S+:\d+: \w*Warning: |"
    r"\[?\d{4}-\d\d-\d\d|\[?(?:INFO|WARNING|DEBUG)\b|Set the environment variable HYDRA|Process finished|"
    r"(?:\(\S+\) )?\S+@\S+[:$ ]|real\t|\*\*\* SIG"
)
# An exception that nothing caught starts at the top of the script.
_OUTERMOST = ("<module>", "_run_module_as_main")
_OTHER_PROCESS = re.compile(r"ray[/\\](?:_private|workers|dashboard|autoscaler)[/\\]")
_CHILD_PROCESS = ("spawn_main", "_serve_one")
# One that passed through these calls ended the run, even if the script or Hydra then caught it.
_RUNS_TUNE = re.compile(r"ray[/\\](?:tune[/\\](?:tune\.py run|tuner\.py fit)|train[/\\].*trainer\.py fit)$")

_JOB_ENDED = re.compile(
    r"\*\*\* (?:JOB|STEP) \S+ (?:ON \S+ )?(?:CANCELLED|FAILED|KILLED|STEPD TERMINATED)\b|"
    r"Detected \d+ oom[-_]kill event|Exceeded job memory limit$|"
    r"(?:Job|Step|StepId=) ?\S+ exceeded (?:virtual )?memory limit|"
    r"^srun: (?:error: \S+ tasks? \S+ (?:Out Of Memory|Killed|Aborted|Segmentation fault|Bus error))|"
    r"^srun: (?:error: Node failure|Force Terminated job)|"
    r"^s(?:run|alloc): Job \d+ has exceeded its time limit|"
    r"^Killed(?:: 9)?$|: line \d+: +\d+ Killed\b|^\[\d+\][-+ ] +(?:\d+ )?[Kk]illed  |^zsh: killed "
)
_CANCELLED_AT = re.compile(r" AT (\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d)")
_SIGNS_OF_JOB_END = ("***", "illed", "oom", " limit", "srun: ")


@dataclass
class RunEnding:
    """Takes the lines that have no worker's prefix."""

    driver_error: str | None = None
    job_lines: tuple[str, ...] = ()
    in_driver_error: bool = False
    """Whether the last line was part of `driver_error`."""
    _text: str = ""  # The traceback being read, with those chained to it.
    _depth: int | None = None  # How many frames its newest part has, or None once its message has begun.
    _message_lines: int = 0
    _gap: bool = False
    _chained: bool = False
    _printed_on: float | None = None  # The first time that the log names after `job_lines`.

    @property
    def job_ending(self) -> str | None:
        return "\n".join(self.job_lines) or None

    def read(self, text: str, *, finished: bool) -> None:
        """Take a line. `finished` says whether Tune has ended the run by now."""
        if any(sign in text for sign in _SIGNS_OF_JOB_END) and (found := _JOB_ENDED.search(text)):
            self.close()
            # Slurm cancels the steps that run Ray's nodes at the end of every healthy job.
            routine = finished and found[0].startswith("*** STEP") and "DUE TO" not in text
            if not routine and text not in self.job_lines:
                self.job_lines = (*self.job_lines, text[-1000:])[:_JOB_LINES]
        elif self._text and not text:
            self._gap = True
        elif self._text and self._continues(text):
            self._add(text)
        else:
            self.close()
            if "-- Total run time: " in text:  # the driver outlived any traceback before this
                self.driver_error = None
            elif text.endswith(TRACEBACK):  # it may follow ^C or a progress bar
                self._add(TRACEBACK)
            elif text.startswith("ray.exceptions.") or _is_syntax_error(text):
                self._add(text)

    def close(self) -> None:
        """End the traceback that is being read."""
        self._text, self._depth = "", None
        self._gap = self._chained = self.in_driver_error = False

    def went_on(self, now: float | None) -> None:
        """Forget what did not end the run after all, since a trial is at work at this time."""
        self.driver_error = None
        if self.job_lines and now is not None:
            self._printed_on = self._printed_on or now
            if now - self._printed_on > _GRACE_SECONDS:
                self.job_lines, self._printed_on = (), None

    def add_stderr(self, other: "RunEnding", now: float | None, *, finished: bool) -> None:
        """Take the ending in the job's stderr. `now` is the last time that its stdout names."""
        for text in other.job_lines:
            cancelled = epoch(found[1]) if (found := _CANCELLED_AT.search(text)) else None
            if cancelled and now and now - cancelled > _GRACE_SECONDS:
                self.job_lines = ()  # Slurm has started the job again since
            else:
                self.read(text, finished=finished)
        self.driver_error = other.driver_error or self.driver_error

    def _continues(self, text: str) -> bool:
        if self._chained or text.startswith(_CHAINS):
            return True
        if text == TRACEBACK:
            return self._text.endswith(":")  # a message that quotes a traceback
        if STAMP.match(text) or opens_record(text) or _OTHER_OUTPUT.match(text):
            return False
        if self._depth is not None or _EXCEPTION.match(text) or _FRAME.match(text):
            return True
        return self._message_lines < _MESSAGE_LINES and (not self._gap or self._text.endswith(":"))

    def _add(self, text: str) -> None:
        if not self._text:
            self.in_driver_error = _is_syntax_error(text)
        if text == TRACEBACK and (self._chained or not self._text):
            self._depth = 0
        elif frame := _FRAME.match(text):
            self._add_frame(frame[1], frame[2])
        elif not text.startswith(" "):
            self._depth, self._message_lines = None, self._message_lines + 1
        gap = "\n\n" if self._gap else "\n"
        self._text = (f"{self._text}{gap}{text}" if self._text else text)[-_TEXT_LIMIT:]
        self._gap, self._chained = False, text.startswith(_CHAINS)
        if self.in_driver_error:
            self.driver_error = self._text

    def _add_frame(self, path: str, function: str | None) -> None:
        self._message_lines = 0
        if self._depth is None:  # a traceback that a message quotes
            return
        self._depth += 1
        if self._depth == 2 and function in _CHILD_PROCESS:
            self.driver_error, self.in_driver_error = None, False
            self._depth = None
        elif _RUNS_TUNE.search(f"{path} {function}") or (
            self._depth == 1 and function in _OUTERMOST and not _OTHER_PROCESS.search(path)
        ):
            self.in_driver_error = True


def _is_syntax_error(text: str) -> bool:
    """Return whether this starts the report of a script that does not compile, which names no function."""
    return text.startswith("  File ") and (frame := _FRAME.match(text)) is not None and not frame[2]
