"""A cluster's size and where each figure came from. Ray does not record it in an experiment's folder."""

from collections.abc import Mapping
from typing import Literal, NamedTuple

Origin = Literal["flag", "console log", "this machine", "this machine, if the run is local"]

FLAGS = {"CPU": "--cpus", "GPU": "--gpus", "memory": "--memory"}
USABLE_SHARE = 0.9
"""The share of this machine's RAM that trials can use. The system needs some, and Ray stops trials at 95%."""


class Supply(NamedTuple):
    amount: float
    origin: Origin

    def source(self, resource: str) -> str:
        """Return the words that follow "from" in a message."""
        if self.origin == "flag":
            return FLAGS.get(resource, "a flag")
        if self.origin == "console log":
            return "the console log"
        if resource == "memory":
            return self.origin.replace("this machine", f"{USABLE_SHARE:.0%} of this machine's RAM")
        return self.origin


Cluster = Mapping[str, Supply]  # By Ray's resource names. A resource that is missing is unknown, not zero.
