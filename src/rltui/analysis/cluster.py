"""How much a cluster has, and how that is known. Ray records neither in an experiment's folder."""

from collections.abc import Mapping
from typing import Literal, NamedTuple

Origin = Literal["flag", "console log", "this machine", "this machine, if the run is local"]

FLAGS = {"CPU": "--cpus", "GPU": "--gpus", "memory": "--memory"}
USABLE_SHARE = 0.9
"""Of this machine's RAM. The system needs some, and Ray stops trials at 95%."""


class Supply(NamedTuple):
    amount: float
    origin: Origin

    def source(self, resource: str) -> str:
        """Completes "from ..."."""
        if self.origin == "flag":
            return FLAGS.get(resource, "a flag")
        if self.origin == "console log":
            return "the console log"
        if resource == "memory":
            return self.origin.replace("this machine", f"{USABLE_SHARE:.0%} of this machine's RAM")
        return self.origin


Cluster = Mapping[str, Supply]
"""By Ray's resource names. A resource that is missing is unknown, not zero."""
