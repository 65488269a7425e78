"""The experiments that the benchmark runs on."""

from dataclasses import dataclass

RETURN = "env_runners/episode_return_mean"


@dataclass(frozen=True)
class Shape:
    seed: str
    """The real experiment that it is grown from: `ppo` or `plain`."""
    trials: int
    rows: int
    running: bool = False

    @property
    def name(self) -> str:
        return f"{self.seed}-{self.trials}x{self.rows}{'-running' if self.running else ''}"

    @property
    def label(self) -> str:
        return f"{self.trials:,} x {self.rows:,}{' plain' if self.seed == 'plain' else ''}"

    @property
    def metric(self) -> str:
        return RETURN if self.seed == "ppo" else "loss"

    @property
    def mode(self) -> str:
        return "max" if self.seed == "ppo" else "min"


DEEP = Shape("ppo", 100, 500)
WIDE = Shape("ppo", 1000, 50)
LONG = Shape("plain", 1, 200_000)
MANY = Shape("plain", 10_000, 10)
CURVES = Shape("plain", 8, 100_000)
FOLLOWED = (Shape("ppo", 50, 50, running=True), Shape("ppo", 50, 500, running=True))
LISTED = Shape("ppo", 4, 20)
ROOT_SIZES = (50, 500)

TENTHS = {
    DEEP: Shape("ppo", 100, 50),
    WIDE: Shape("ppo", 100, 50),
    LONG: Shape("plain", 1, 20_000),
    MANY: Shape("plain", 1000, 10),
}
BESIDE_PEERS = (DEEP, WIDE, LONG)
TIMED = tuple(dict.fromkeys([*TENTHS.values(), *TENTHS]))
ALL = {shape.name: shape for shape in (*TIMED, CURVES, *FOLLOWED, LISTED)}
