"""Fuzz the parsers that rltui has of its own. It needs `pip install atheris`, and is not part of CI.

    python scripts/fuzz.py                           every target, 20 seconds each
    python scripts/fuzz.py console pickle -s 300     these two, for longer
    python scripts/fuzz.py console --replay FILE     one saved input, with its traceback

A target fails on any error but the one its parser documents, on a hang, on 2 GB of memory, or where a
fast path and the plain one disagree. It starts from the files in tests/fixtures and in `--samples`.
"""

import argparse
import contextlib
import math
import os
import re
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import atheris

with atheris.instrument_imports(include=["rltui"], enable_loader_override=False):
    import rltui.sources.console.notebook
    import rltui.sources.console.source
    import rltui.sources.ray_tune.rows.events
    import rltui.sources.ray_tune.rows.progress
    import rltui.sources.ray_tune.rows.train
    import rltui.sources.ray_tune.source  # noqa: F401
    from rltui.analysis.activity.tracebacks import parse_failure
    from rltui.analysis.doctor.failures import failed
    from rltui.analysis.ranking.expression import Expression
    from rltui.evaluation.worker.script_command import ScriptCommand
    from rltui.formats.flatten import Flattener
    from rltui.formats.growing import GrowingLines
    from rltui.formats.json_text import RepeatedField, parse_object
    from rltui.formats.log_lines import LogLines
    from rltui.formats.pickles import load_inert
    from rltui.formats.tfevents import GrowingEvents, masked_checksum
    from rltui.formats.tfevents_messages import EventDecoder
    from rltui.model import Experiment, Status, Trial
    from rltui.model.errors import UsageError
    from rltui.sources.base import Detail, Options
    from rltui.sources.di_engine.config import config_in
    from rltui.sources.discovery import Target
    from rltui.sources.ray_tune.session.cluster import read_cluster
    from rltui.sources.ray_tune.session.core_log import CoreLog
    from rltui.sources.ray_tune.session.folders import SessionFolder
    from rltui.storage import Stat, Storage
    from rltui.tui.keymap import changed_keys
    from rltui.userdata import records
    from rltui.userdata.config import load_config
    from rltui.userdata.files import experiment_file
    from rltui.userdata.followed import followed_log
    from rltui.userdata.notes import read_notes
    from rltui.userdata.scripts import remembered_script
    from rltui.userdata.visits import last_visit

FIXTURES = Path(__file__).parents[1] / "tests" / "fixtures"
INPUT_LIMIT = 1 << 15
SEEDS_PER_TARGET = 30
ROW = b'{"training_iteration": 1, "trial_id": "a_00000", "score": 1.5, "config": {"lr": 0.1}}\n'
EXPERIMENT = Experiment("exp", "/exp")
EVENTS = "events.out.tfevents.1.host"
# Separates the messages of an input whose checksums the target adds, since no mutation would hit them.
BETWEEN = b"\xfe\xfd\xfc"


class OneFile(Storage):
    content = b""

    def stat(self, path):
        return Stat(len(self.content), 0.0, self.content, False)

    def entries(self, folder):
        return []

    def read(self, path, start=0, length=None):
        return self.content[start : None if length is None else start + length]


def in_steps(reader, take, data):
    """Check that a file which grows in steps, or is rewritten, gives the same records as one whole read."""

    def followed(cuts):
        file, seen = OneFile(), []
        growing = reader(file, "file")
        for cut in cuts:
            file.content = data[:cut]
            if growing.poll():
                seen = [*([] if growing.restarted else seen), *take(growing)]
        return repr(seen)

    cuts = [len(data) * byte // 256 for byte in data[-4:]]
    assert followed([*cuts, len(data)]) == followed([len(data)])


def event_messages(data):
    decoder = EventDecoder()
    for message in data.split(BETWEEN):
        refusing(decoder.scalars, ValueError, message)


def json_rows(data):
    repeated, flattener = RepeatedField("config"), Flattener()
    for line in data.split(b"\n"):
        try:
            plain = parse_object(line)
        except ValueError:
            continue
        plain.pop("config", None)
        assert repr(repeated.parse_without(line)) == repr(plain)
        fast, slow = flattener.flatten(plain), Flattener().flatten(parse_object(line) | {"config": {}})
        finite = {name: value for name, value in slow.items() if math.isfinite(value)}
        assert all(fast.get(name) == value for name, value in finite.items() if not name.startswith("config"))


def expression(data):
    with contextlib.suppress(UsageError):
        compiled = Expression(data.decode(errors="replace"), lambda name: len(name) < 7)
        for value in (2.5, 0, None, "text", math.nan, [1], 10**30):
            compiled(lambda _, value=value: value)


def written(name, data):
    path = Path(name).absolute()
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)
    return str(path)


def user_config(data):
    written("home/config.toml", data)
    changed_keys(load_config(["dark", "nord"]).keys)


def stored_file(data):
    records.decode(data)
    for folder in ("notes", "visits", "followed", "scripts"):
        written(experiment_file(folder, "/exp"), data)
    _ = read_notes(["/exp"]), last_visit("/exp"), followed_log("/exp"), remembered_script(EXPERIMENT)


def script_command(data):
    with contextlib.suppress(ValueError):
        ScriptCommand.parse(data.decode(errors="replace")).text()


def traceback(data):
    error = data.decode(errors="replace")
    _ = parse_failure(error)[1].kind, failed(Trial("a", EXPERIMENT, status=Status.ERROR, error=error))


def cluster_log(name, data):
    written(f"session/logs/{name}", data)
    for moment in (None, 1.79e9):
        read_cluster(SessionFolder(os.path.abspath("session")), moment)


def worker_log(data):
    path, lines = written("worker.log", data), LogLines()
    CoreLog().update(path)
    lines.read(path, 500)
    _ = lines.read(path), lines.unfinished


def refusing(parse, error, data):
    with contextlib.suppress(error):
        parse(data)


def framed(data):
    def checked(content):
        return content + masked_checksum(content).to_bytes(4, "little")

    return b"".join(checked(len(m).to_bytes(8, "little")) + checked(m) for m in data.split(BETWEEN))


def unframed(content):
    messages, at = [], 0
    while at + 12 < len(content):
        length = int.from_bytes(content[at : at + 8], "little")
        messages.append(content[at + 12 : at + 12 + length])
        at += length + 16
    return BETWEEN.join(messages[:60])


def source(kind, name, beside=None, encode=bytes):
    """Return a target that reads a folder with the input as the file `name`. A source must never raise."""

    def run(data):
        folder = Path("experiment").absolute()
        for relative, content in {**(beside or {}), name: encode(data)}.items():
            if relative == name or not (folder / relative).exists():
                (folder / relative).parent.mkdir(parents=True, exist_ok=True)
                (folder / relative).write_bytes(content)
                os.utime(folder / relative, (1e9, 1e9))
        path = str(folder / name if kind in ("console", "notebook") else folder)
        opened = Target(kind, path, runs=(path,)).open(Options(follow=True))
        opened.refresh()
        opened.load(Detail.ALL)
        for trial in opened.snapshot().trials:
            _ = trial.iteration, trial.env_steps, list(trial.history)

    return run


class Fuzzed(NamedTuple):
    run: Callable[[bytes], None]
    samples: str = ""
    """The pattern of the files to start from."""
    prepare: Callable[[bytes], bytes] = bytes
    seeds: tuple[bytes, ...] = ()


RAY = {"t/result.json": ROW, "t/checkpoint_000000/weights": b"x", "experiment_state-1.json": b"{}"}
DI_ENGINE = {f"ckpt/{name}.pth.tar": b"x" for name in ("eval", "ckpt_best", "iteration_0", "final")}
TARGETS = {
    "lines": Fuzzed(partial(in_steps, GrowingLines, GrowingLines.lines), "*.csv", lambda text: text[:300]),
    "event-file": Fuzzed(
        partial(in_steps, GrowingEvents, GrowingEvents.scalars), "events.*", lambda f: f[:900]
    ),
    "event-message": Fuzzed(event_messages, "events.*", unframed),
    "pickle": Fuzzed(partial(refusing, load_inert, ValueError), "*.pkl"),
    "json-rows": Fuzzed(json_rows, "result.json", seeds=(ROW * 3,)),
    "expression": Fuzzed(
        expression, seeds=(b'lr < 0.01 and s in ["a", 2]', b"-abs(a/b) ** 2 % `c d` or not x")
    ),
    "console": Fuzzed(source("console", "out.log"), "ray-*.log"),
    "ray-results": Fuzzed(source("ray", "t/result.json", RAY), "result.json", seeds=(ROW * 3,)),
    "ray-progress": Fuzzed(source("ray", "t/progress.csv"), "progress.csv"),
    "ray-events": Fuzzed(source("ray", f"t/{EVENTS}", encode=framed), "events.*", unframed),
    "ray-state": Fuzzed(source("ray", "experiment_state-1.json", RAY), "experiment_state-*.json"),
    "ray-tuner": Fuzzed(source("ray", "tuner.pkl", RAY), "tuner.pkl"),
    "ray-pbt": Fuzzed(source("ray", "pbt_policy_a_00000.txt", RAY), "pbt_policy_*.txt"),
    "ray-train": Fuzzed(
        source("ray", "checkpoint_manager_snapshot.json"), "checkpoint_manager_snapshot.json"
    ),
    "di-console": Fuzzed(
        source("di-engine", "console.log", DI_ENGINE), "console.log", lambda text: text[-4000:]
    ),
    "di-log": Fuzzed(
        source("di-engine", "log/evaluator/evaluator_logger.txt", DI_ENGINE),
        "*_logger.txt",
        lambda text: text[:4000],
    ),
    "di-events": Fuzzed(source("di-engine", EVENTS, DI_ENGINE, framed), "events.*", unframed),
    "di-config": Fuzzed(partial(refusing, config_in, ValueError), "*total_config.py"),
    "console-sweeps": Fuzzed(source("console", "out.log"), "console/*/*.log"),
    "notebook": Fuzzed(source("notebook", "sweep.ipynb"), "*.ipynb"),
    "traceback": Fuzzed(traceback, "error.txt"),
    "monitor-log": Fuzzed(partial(cluster_log, "monitor.log"), "monitor.log", lambda text: text[-3000:]),
    "debug-state": Fuzzed(
        partial(cluster_log, "debug_state.txt"), "debug_state.txt", lambda text: text[:3000]
    ),
    "worker-log": Fuzzed(worker_log, "*worker-*", lambda text: text[:6000]),
    "script-command": Fuzzed(
        script_command, seeds=(b"cd ~/a && X=1 uv run python -u -m a.b --c 'd e' > log",)
    ),
    "stored-file": Fuzzed(stored_file, "stored/**/*.json"),
    "user-config": Fuzzed(
        user_config,
        seeds=(
            b'theme = "nord"\n[columns]\nadd = ["a"]\n[directions]\nb = "min"\n[keys]\nhelp = "F1, ctrl+f"\n',
        ),
    ),
}


def write_seeds(target, folders, corpus):
    files = [path for folder in folders if target.samples for path in folder.rglob(target.samples)]
    files = sorted((path for path in files if path.is_file()), key=lambda path: path.stat().st_size)
    small = [path for path in files if path.stat().st_size <= INPUT_LIMIT]
    chosen = [*small[:: len(small) // SEEDS_PER_TARGET + 1], *files[len(small) :][:10]]
    corpus.mkdir()
    for number, seed in enumerate([*target.seeds, *(target.prepare(path.read_bytes()) for path in chosen)]):
        (corpus / str(number)).write_bytes(seed[:INPUT_LIMIT])


def fuzz(name, options):
    """Fuzz one target in its own process, since libFuzzer exits. Return True if nothing was found."""
    options.findings.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as folder:
        write_seeds(TARGETS[name], [FIXTURES, *options.samples], Path(folder, "corpus"))
        flags = [
            f"-max_total_time={options.seconds}",
            f"-max_len={INPUT_LIMIT}",
            "-timeout=10",
            "-print_final_stats=1",
        ]
        flags.append(f"-artifact_prefix={options.findings.absolute()}/{name}-")
        command = [sys.executable, os.path.abspath(__file__), "--child", name, "corpus", *flags]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
    runs = re.findall(r"number_of_executed_units: (\d+)", done.stderr) or ["0"]
    if done.returncode:
        saved = re.findall(r"Test unit written to (\S+)", done.stderr)
        print(
            f"{name}: FAILED after {runs[0]} inputs: {saved[0] if saved else done.stderr[-2000:]}", flush=True
        )
    else:
        print(f"{name}: {runs[0]} inputs, nothing found", flush=True)
    return not done.returncode


def main():
    os.environ["RLTUI_HOME"] = "home"  # Each target runs in a temporary folder.
    if sys.argv[1:2] == ["--child"]:
        atheris.Setup([sys.argv[0], *sys.argv[3:]], TARGETS[sys.argv[2]].run)
        atheris.Fuzz()
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("targets", nargs="*", help=", ".join(TARGETS))
    parser.add_argument("-s", "--seconds", type=int, default=20)
    parser.add_argument("--samples", type=Path, action="append", default=[], help="a folder of experiments")
    parser.add_argument("--findings", type=Path, default=Path("build/fuzz"), help="where failing inputs go")
    parser.add_argument("--replay", type=Path)
    options = parser.parse_args()
    if unknown := set(options.targets) - set(TARGETS):
        parser.error(f"there is no target {unknown.pop()}")
    if options.replay is None:
        with tempfile.TemporaryDirectory() as folder:
            for packed in ("sessions", "scenarios"):
                with tarfile.open(FIXTURES / "ray" / f"{packed}.tar.xz") as archive:
                    archive.extractall(folder, filter="data")
            options.samples.append(Path(folder))
            results = [fuzz(name, options) for name in options.targets or TARGETS]
        sys.exit(0 if all(results) else 1)
    if len(options.targets) != 1:
        parser.error("--replay takes one target")
    data = options.replay.read_bytes()
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        TARGETS[options.targets[0]].run(data)


if __name__ == "__main__":
    main()
