"""The supervised demo's sweep: ASHA tunes a small network that tells three noisy spirals apart.

The largest learning rates can make training diverge, so there is a real failure to look at.
"""

import tempfile
import time
from collections.abc import Iterator, Mapping
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rltui.demo.recording import CONCURRENT_TRIALS, SUPERVISED

TRIALS = 36
EPOCHS = 27
_CLASSES = 3
_MOMENTUM = 0.9
_SEARCH_SEED = 6
_EPOCH_SECONDS = 1.0  # An epoch takes milliseconds, so each one waits: the sweep is there to be watched.

_Array = NDArray[Any]


def train(experiment: Path) -> None:
    import ray
    from ray import tune
    from ray.tune.schedulers import ASHAScheduler
    from ray.tune.search import BasicVariantGenerator

    ray.init(address="local", num_cpus=1, include_dashboard=False, object_store_memory=200_000_000)
    tune.Tuner(
        tune.with_resources(train_mlp, {"cpu": 1 / CONCURRENT_TRIALS}),
        param_space=search_space(),
        tune_config=tune.TuneConfig(
            metric="val_loss",
            mode="min",
            num_samples=TRIALS,
            scheduler=ASHAScheduler(max_t=EPOCHS, grace_period=3, reduction_factor=3),
            search_alg=BasicVariantGenerator(max_concurrent=CONCURRENT_TRIALS, random_state=_SEARCH_SEED),
            reuse_actors=True,
        ),
        run_config=tune.RunConfig(
            name=experiment.name, storage_path=str(experiment.parent), stop={"training_iteration": EPOCHS}
        ),
    ).fit()


def search_space() -> dict[str, Any]:
    from ray import tune

    return {
        "lr": tune.loguniform(0.003, 3.0),
        "weight_decay": tune.loguniform(1e-6, 1e-2),
        "hidden": tune.choice([8, 16, 32, 64]),
        "batch_size": tune.choice([16, 32, 64]),
        "activation": tune.choice(["relu", "tanh"]),
    }


def train_mlp(config: Mapping[str, Any]) -> None:
    from ray import tune

    for epoch, (scores, weights) in enumerate(_epochs(config), start=1):
        time.sleep(_EPOCH_SECONDS)
        if epoch % SUPERVISED.checkpoint_every:
            tune.report(scores)
            continue
        with tempfile.TemporaryDirectory() as folder:
            np.savez(Path(folder, "weights.npz"), *weights)
            tune.report(scores, checkpoint=tune.Checkpoint.from_directory(folder))


def _epochs(config: Mapping[str, Any]) -> Iterator[tuple[dict[str, float], list[_Array]]]:
    """Train by SGD with momentum, and yield the scores and the weights after each epoch."""
    random = np.random.default_rng(0)
    (x, y), validation = _spirals(random, 300), _spirals(random, 600)
    shapes = [(2, config["hidden"]), (config["hidden"],), (config["hidden"], _CLASSES), (_CLASSES,)]
    weights = [random.normal(0, shape[0] ** -0.5, shape).astype(np.float32) for shape in shapes]
    velocities = [np.zeros_like(weight) for weight in weights]
    for epoch in count(1):
        for batch in np.array_split(random.permutation(len(y)), len(y) // config["batch_size"]):
            gradients = _gradients(weights, config["activation"], x[batch], y[batch])
            for weight, velocity, gradient in zip(weights, velocities, gradients, strict=True):
                velocity[:] = _MOMENTUM * velocity + gradient + config["weight_decay"] * weight
                weight -= config["lr"] * velocity
        train_loss, train_acc = _score(weights, config["activation"], x, y)
        val_loss, val_acc = _score(weights, config["activation"], *validation)
        if not np.isfinite(train_loss):
            raise FloatingPointError(f"The loss is {train_loss} in epoch {epoch}: training has diverged.")
        scores = {"train_loss": train_loss, "val_loss": val_loss, "train_acc": train_acc, "val_acc": val_acc}
        yield scores, weights


def _spirals(random: np.random.Generator, size: int) -> tuple[_Array, _Array]:
    labels, radius = np.arange(size) % _CLASSES, random.uniform(0.1, 1, size)
    angle = 2 * np.pi * labels / _CLASSES + 5 * radius + random.normal(0, 0.45, size)
    return (2 * radius * [np.cos(angle), np.sin(angle)]).T.astype(np.float32), labels


def _forward(weights: list[_Array], activation: str, x: _Array) -> tuple[_Array, _Array]:
    """Return the hidden layer, and the probability of each class."""
    inner = x @ weights[0] + weights[1]
    hidden = np.tanh(inner) if activation == "tanh" else np.maximum(inner, 0)
    logits = hidden @ weights[2] + weights[3]
    odds = np.exp(logits - logits.max(axis=1, keepdims=True))
    return hidden, odds / odds.sum(axis=1, keepdims=True)


def _gradients(weights: list[_Array], activation: str, x: _Array, y: _Array) -> list[_Array]:
    hidden, probabilities = _forward(weights, activation, x)
    outer = (probabilities - np.eye(_CLASSES, dtype=np.float32)[y]) / len(y)
    inner = outer @ weights[2].T * (1 - hidden**2 if activation == "tanh" else hidden > 0)
    return [x.T @ inner, inner.sum(axis=0), hidden.T @ outer, outer.sum(axis=0)]


def _score(weights: list[_Array], activation: str, x: _Array, y: _Array) -> tuple[float, float]:
    """Return the cross-entropy and the accuracy."""
    _, probabilities = _forward(weights, activation, x)
    loss = -np.log(probabilities[np.arange(len(y)), y]).mean()
    return float(loss), float((probabilities.argmax(axis=1) == y).mean())
