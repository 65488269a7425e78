"""Count the requests and bytes that following and opening an experiment on S3 take.

    python benchmarks/s3_requests.py [--trials 3] [--iterations 20]

Ray trains PPO straight to a SeaweedFS server on loopback, with a checkpoint each iteration. rltui reads
through a proxy that counts. Needs `rltui[ray,s3]`, and `weed` on PATH or in .tools/*/bin.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from statistics import median

ROOT = Path(__file__).parents[1]
sys.path.insert(0, str(ROOT))

from rltui.model import text  # noqa: E402
from rltui.sources.base import Detail, Options  # noqa: E402
from rltui.sources.source_set import SourceSet  # noqa: E402
from tests.storage.s3_server import Proxy, aws_settings, find_weed, running_server, writer_for  # noqa: E402

URL = "s3://runs/ppo"
POLL_SECONDS = 5
RLTUI = [sys.executable, "-c", "from rltui.cli.main import main; main()"]
COMMANDS = (["ls"], ["best", "--trial-scope", "last"], ["best"], ["checkpoints"])


def counted(proxy, work):
    """Listings, reads and bytes."""
    proxy.requests.clear()
    work()
    listings = sum(request.is_listing for request in proxy.requests)
    return listings, len(proxy.requests) - listings, sum(request.size for request in proxy.requests)


def report(label, counts):
    print(f"| {label} | {counts[0]:g} | {counts[1]:g} | {text.size(counts[2])} |", flush=True)


def opened(staging):
    """With everything loaded. Ray's staging folder is out of reach, as it is from another machine."""
    sources = SourceSet([URL], Options(follow=True, staging=staging))
    sources.refresh()
    sources.load(Detail.ALL)
    return sources


def follow(proxy, files, training, staging):
    while training.poll() is None and not files.glob("runs/ppo/*/result.json"):
        time.sleep(1)
    sources, polls = opened(staging), []
    while training.poll() is None:
        time.sleep(POLL_SECONDS)
        polls.append(counted(proxy, sources.refresh))
    if training.returncode or not polls:
        sys.exit("The training failed, or ended before the first poll.")
    return sources, polls


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--trials", type=int, default=3)
    parser.add_argument("--iterations", type=int, default=20)
    options = parser.parse_args()
    weed = find_weed() or sys.exit("SeaweedFS is not installed: no `weed` on PATH or in .tools/*/bin.")
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        del os.environ[name]
    with running_server(weed) as endpoint, Proxy(endpoint) as proxy, tempfile.TemporaryDirectory() as empty:
        os.environ.update(aws_settings(proxy.endpoint))
        script = ROOT / "tests" / "storage" / "train_to_s3.py"
        command = [sys.executable, script, "s3://runs", "ppo", str(options.trials), str(options.iterations)]
        files = writer_for(endpoint)
        with subprocess.Popen(
            command, env=os.environ | aws_settings(endpoint), stdout=sys.stderr
        ) as training:
            try:
                sources, polls = follow(proxy, files, training, empty)
            finally:
                training.terminate()
        sources.refresh()
        trials = sources.snapshot().trials
        assert [len(trial.history) for trial in trials] == [options.iterations] * options.trials

        sizes = [
            found["size"] for key, found in files.find("runs/ppo", detail=True).items() if key[-1] != "/"
        ]
        print(f"{len(trials)} trials: {len(sizes)} files, {text.size(sum(sizes))}\n")
        print("| | Listings | Reads | Bytes |\n|---|---|---|---|")
        for words in COMMANDS:
            command = [*RLTUI, *words, URL, "--staging", empty]
            run = partial(subprocess.run, command, check=True, capture_output=True)
            report(f"`rltui {' '.join(words)}`", counted(proxy, run))
        report("Opening with every row and checkpoint", counted(proxy, lambda: opened(empty)))
        columns = list(zip(*polls, strict=True))
        report(f"A poll while it trains, median of {len(polls)}", [median(column) for column in columns])
        report("A poll while it trains, most", [max(column) for column in columns])
        report("A poll once it has finished", counted(proxy, sources.refresh))


if __name__ == "__main__":
    main()
