"""A cluster's size and use, and where each figure came from."""

from collections.abc import Mapping
from typing import Literal, NamedTuple

Origin = Literal[
    "flag",
    "monitor.log",
    "debug_state.txt",
    "console log",
    "this machine",
    "this machine, if the run is local",
]

FLAGS = {"CPU": "--cpus", "GPU": "--gpus", "memory": "--memory"}
USABLE_SHARE = 0.9
"""The share of this machine's RAM that trials can use. The system needs some, and Ray stops trials at 95%."""


class Supply(NamedTuple):
    amount: float
    origin: Origin
    used: float | None = None
    """How much is in use or reserved, if Ray's session says so."""
    waiting: float | None = None
    """How much the requests that Ray has not placed add up to, if its session says so."""
    autoscales: bool = False
    """Whether an autoscaler may add more, so that `amount` is no limit."""

    @property
    def is_guess(self) -> bool:
        """Whether it is this machine's size. Ray can be started with more or less than that."""
        return self.origin.startswith("this machine")

    def source(self, resource: str) -> str:
        """Return the words that follow "from" in a message."""
        if self.origin == "flag":
            return FLAGS.get(resource, "a flag")
        if self.origin == "console log":
            return "the console log"
        if not self.is_guess:
            return f"Ray's {self.origin}"
        if resource == "memory":
            return self.origin.replace("this machine", f"{USABLE_SHARE:.0%} of this machine's RAM")
        return self.origin


Cluster = Mapping[str, Supply]  # By Ray's resource names. A resource that is missing is unknown, not zero.
