import queue
import re
import subprocess
import sys
import threading

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rltui.console.tidy import tidied
from tests.console.logs import NAMES, text_of, wrapped

COMMAND = [sys.executable, "-c", "from rltui.cli.tidy import command; command()"]
RESULT = re.compile(r"\w{5}_\d{5}  (?:iter|return|score)")
DUMP = re.compile(r"^Result for |^Trial \S+ reported |^│ Trial \S+ result", re.MULTILINE)


def tidy(*chunks):
    """None stands for a silence."""
    waiting = iter([*(chunk for chunk in chunks if chunk != ""), ""])
    return "".join(tidied(lambda _: next(waiting)))


def results(text):
    return [line for line in text.splitlines() if RESULT.match(line)]


def test_a_dump_becomes_one_line():
    assert results(tidy(text_of("ray-2.61-ppo-legacy3")))[::2] == [
        "21a7e_00000  iter 1   steps 128    return 13            loss pi -0.0323 vf 8.54  445/s",
        "21a7e_00001  iter 5   steps 640    return 61 +48        loss pi 0.0592 vf 9.6  501/s",
        "21a7e_00002  iter 1   steps 128    return 13            loss pi -0.0307 vf 8.11  1.02k/s",
    ]


@pytest.mark.parametrize("name", NAMES)
def test_each_dump_has_its_line_wrapped_or_not(name):
    text = text_of(name)
    out = tidy(text)
    assert len(results(out)) == len(DUMP.findall(text))
    assert not DUMP.search(out)
    assert results(tidy(wrapped(text, 80, trim=True))) == results(out)


def test_status_blocks_appear_on_change_only():
    text = text_of("ray-2.61-ppo-legacy3")
    counts = re.findall(r"Number of trials: .*", text)
    assert len(set(counts)) < len(counts)
    assert re.findall(r"Number of trials: .*", tidy(text)) == list(dict.fromkeys(counts))


@pytest.mark.parametrize("name", NAMES)
def test_warnings_and_tracebacks_pass_unchanged_and_in_order(name):
    def kept(text):
        pattern = r"WARNING|WARN:|Warning|ERROR \w+\.py|Error:|Traceback|^  File |pid=|logger\.warn|raise "
        return [line for line in text.splitlines() if re.search(pattern, line)]

    assert kept(tidy(text_of(name))) == kept(text_of(name))


NOISE = [
    "2030-01-01 10:00:00,000\tWARNING mine.py:1 -- careful\n",
    "\x1b[36m(PPO pid=1)\x1b[0m   loss: 12345\n",
    "/a/b.py:3: UserWarning: careful\n  warnings.warn(message)\n",
    "Traceback (most recent call last):\n  File \"x.py\", line 1, in f\n    for a in bcd:\nKeyError: 'k'\n",
    "my own print\n",
]


@given(st.sampled_from(NAMES), st.booleans(), st.lists(st.floats(0, 1), max_size=30), st.sampled_from(NOISE))
@pytest.mark.slow
def test_nothing_is_lost_wherever_it_lands(name, wrap, shares, noise):
    lines = (wrapped(text_of(name), 100) if wrap else text_of(name)).splitlines(keepends=True)
    for share in sorted(shares, reverse=True):
        lines.insert(int(share * (len(lines) - 1)), noise)
    text = "".join(lines)
    before, after = text.splitlines(), tidy(text).splitlines()
    for line in noise.splitlines():
        assert after.count(line) == before.count(line)


def test_other_tables_and_broken_dumps_pass():
    text = "+----+---+\n| Name | a |\n+----+---+\n\nTrial x reported a=1,b={'c': \nkilled\n  \nno line break"
    assert tidy(text) == text


def test_a_silence_inside_a_dump_does_not_break_it():
    text = wrapped(text_of("ray-2.2-verbose2"), 80)
    cut = text.index("reported") + 150
    assert tidy(text[:cut], None, text[cut:]) == tidy(text)


def test_lines_and_prompts_come_through_a_pipe_at_once():
    with subprocess.Popen(COMMAND, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as process:
        received = queue.Queue()
        threading.Thread(
            target=lambda: [*map(received.put, iter(lambda: process.stdout.read(1), b""))]
        ).start()
        try:
            for sent, expected in [
                (b"caf\xe9 \x1b[1mbold\r\n", None),
                (b"Trial t reported loss=0.5,n=2 with parameters={}.\n", b"t  loss 0.5           n 2\n"),
                (b"50%|##  |\r", None),
                (b"Continue? ", None),
            ]:
                process.stdin.write(sent)
                assert bytes(received.get(timeout=60)[0] for _ in expected or sent) == (expected or sent)
        finally:
            process.stdin.close()
            process.wait(60)
    assert process.returncode == 0


def test_a_file_from_powershell(tmp_path):
    text = text_of("ray-2.61-toy")
    (tmp_path / "job.out").write_bytes(text.encode("utf-16"))
    done = subprocess.run([*COMMAND, tmp_path / "job.out"], capture_output=True, check=True)
    assert done.stdout.decode() == tidy(text)


@pytest.mark.parametrize(
    "text",
    [
        "Result for my eval:\n  mean: 3\n  note: reward hacking\n\nnext\n",
        "Trial a finished iteration 3 at 2026-01-01 10:00:00. Total running time: 3s\nKilled\n",
        "Trial status: all good says my script\nmine\n" * 2,
    ],
)
def test_a_scripts_lines_that_look_like_rays_pass(text):
    assert tidy(text) == text


def test_a_line_beside_a_dump_is_not_taken_into_it():
    dump = "Trial t reported loss=0.5 with parameters={}.\n"
    assert tidy(f"disk nearly full\r{dump}") == "disk nearly full\rt  loss 0.5\n"
    last = "Trial t completed. Last result: " + ",".join(f"metric_{at}={at}" for at in range(60))
    assert tidy(f"{last}\nbest_lr=0.1\n").endswith("\nbest_lr=0.1\n")


def test_the_table_of_failures_is_part_of_the_status_block():
    text = text_of("ray-2.61-toy-legacy2")
    block = text[text.rindex("== Status ==") :].partition("\n\n")[0] + "\n\n"
    assert "# failures" in tidy(block)
    assert tidy(block * 3) == tidy(block)
    retried = block.replace("|            1 |", "|            2 |")
    assert "|            2 |" in tidy(block + retried)
