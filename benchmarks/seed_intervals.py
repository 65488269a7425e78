"""How often the interval of `rltui compare` holds the true value, by the number of seeds. Needs no Ray.

python benchmarks/seed_intervals.py
"""

import numpy as np

from rltui.analysis.compare.seed_statistics import interval

SAMPLES = 2000

for seeds in (3, 5, 10):
    samples = np.random.default_rng(0).normal(size=(SAMPLES, seeds)).tolist()
    held = sum(low <= 0 <= high for low, high in map(interval, samples))
    print(f"{seeds} seeds: {held / SAMPLES:.0%}")
