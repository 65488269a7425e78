"""The failures that users of Tune and RLlib report most, each with its cause and its remedy.

The first entry that matches is used. A wrong diagnosis is worse than none, so an entry matches only text
that has no other common cause, or else its cause says "most likely".
"""

from rltui.analysis.doctor.known_failures.machine import FILES, JOB_ENDINGS, MEMORY, PROCESSES
from rltui.analysis.doctor.known_failures.models import MODELS
from rltui.analysis.doctor.known_failures.packages import PACKAGES
from rltui.analysis.doctor.known_failures.rllib import RLLIB
from rltui.analysis.doctor.known_failures.tune import TUNE

__all__ = ["FAILURES", "JOB_ENDINGS"]

FAILURES = (*MEMORY, *FILES, *TUNE, *RLLIB, *MODELS, *PACKAGES, *PROCESSES)
"""What exceptions mean, in a trial or in the script."""
