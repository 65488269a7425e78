"""The parts that read a finished experiment without a screen: the two peers, and rltui's commands."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections import Counter
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.speed import shapes
from benchmarks.speed.events import TAG_PREFIX
from benchmarks.speed.inputs import Data, module_command
from benchmarks.speed.processes import RLTUI, Figures, middle, timed, usage


def ray(data: Data) -> Figures:
    timed([sys.executable, "-c", "import ray.tune, ray.rllib, torch"])  # warms the page cache
    return {
        s.name: middle(partial(_analysis, data.experiment(s), s)) for s in data.chosen(shapes.BESIDE_PEERS)
    }


def tensorboard(data: Data) -> Figures:
    return {shape.name: _served(data.experiment(shape)) for shape in data.chosen(shapes.BESIDE_PEERS)}


def commands(data: Data) -> Figures:
    figures = {}
    for shape in data.chosen(shapes.TIMED):
        path = data.experiment(shape)
        figures[shape.name] = {
            "last": middle(partial(_best, path, "--trial-scope", "last")),
            "best": middle(partial(_best, path)),
            "history": middle(partial(_history, path)),
        }
    return figures


def _analysis(path: Path, shape: shapes.Shape) -> Figures:
    run, out = timed(module_command("readers", "ray", path, shape.metric, shape.mode))
    return {**run, **json.loads(out.splitlines()[-1])}


def _best(path: Path, *options: str) -> Figures:
    run, out = timed([RLTUI, "best", str(path), *options])
    return run | {"answer": os.path.relpath(out.strip(), path)}


def _history(path: Path) -> Figures:
    run, out = timed(module_command("readers", "rltui", path))
    return {**run, **json.loads(out)}


def _served(path: Path) -> Figures:
    """The Rust server of `--load_fast`, alone, without the start of the Python one in front of it."""
    import grpc
    import tensorboard_data_server
    from tensorboard.data.proto import data_provider_pb2, data_provider_pb2_grpc

    with tempfile.TemporaryDirectory() as scratch:
        port = Path(scratch, "port")
        command = [tensorboard_data_server.server_binary(), f"--logdir={path}", f"--port-file={port}"]
        command += ["--host=127.0.0.1", "--port=0", "--reload=once", "--samples-per-plugin=scalars=all"]
        started = time.perf_counter()
        with subprocess.Popen(
            [*command, "--verbose", "--die-after-stdin"], stdin=subprocess.PIPE, stderr=subprocess.PIPE
        ) as server:
            assert server.stderr is not None
            if not any(b"Finished load cycle" in line for line in server.stderr):
                raise RuntimeError("TensorBoard's data server ended before it had loaded anything.")
            loaded = time.perf_counter() - started
            options = [("grpc.max_receive_message_length", -1), ("grpc.enable_http_proxy", 0)]
            with grpc.insecure_channel(f"127.0.0.1:{int(port.read_text())}", options) as channel:
                request = data_provider_pb2.ReadScalarsRequest()
                request.plugin_filter.plugin_name = "scalars"
                request.downsample.num_points = 1 << 30
                response = data_provider_pb2_grpc.TensorBoardDataProviderStub(channel).ReadScalars(request)
            wall, used = time.perf_counter() - started, usage(server.pid)
            server.kill()
    return {"wall": wall, "loaded": loaded, "cpu": used.cpu, "mb": used.peak_mb, "sums": _sums(response)}


def _sums(response: Any) -> dict[str, float]:
    sums: Counter[str] = Counter()
    for run in response.runs:
        for tag in run.tags:
            sums[tag.tag_name.removeprefix(TAG_PREFIX)] += sum(tag.data.value)
    return dict(sums)
