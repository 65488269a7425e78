"""How much a cluster has, and how that is known. Ray records neither in an experiment's folder."""

from collections.abc import Mapping
from typing import Literal, NamedTuple

Origin = Literal["flag", "console log", "this machine", "this machine, if the run is local"]

FLAGS = {"CPU": "--cpus", "GPU": "--gpus", "memory": "--memory"}


class Supply(NamedTuple):
    amount: float
    origin: Origin

    def source(self, resource: str) -> str:
        """Completes "from ..."."""
        return {"flag": FLAGS.get(resource, "a flag"), "console log": "the console log"}.get(
            self.origin, self.origin
        )


Cluster = Mapping[str, Supply]
"""By Ray's resource names. A resource that is missing is unknown, not zero."""
