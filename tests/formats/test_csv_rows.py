import subprocess
import sys
from pathlib import Path

import pytest

from rltui.formats.csv_rows import CsvRows
from tests.support import copy_of


def cell_value(delimiter, cell, beside="1"):
    rows = CsvRows({"step"})
    rows.feed(delimiter.join(["step", "other", "value"]))
    return rows.feed(delimiter.join(["1", beside, f'"{cell}"']))["value"]


@pytest.mark.parametrize("cell", ["64,32", "256,256", "1,234,567", "10.100.200.123", "1_000", "[1, 2]"])
def test_lists_and_addresses_in_a_comma_file_are_text(cell):
    assert cell_value(",", cell) == cell


@pytest.mark.parametrize("delimiter", ";\t|")
@pytest.mark.parametrize(
    ("cell", "value"),
    [
        ("64,32", 64.32),
        ("-1,5E-05", -1.5e-5),
        ("12,125", 12.125),
        ("12.125", 12.125),
        ("\N{MINUS SIGN}0,5", -0.5),
        ("TRUE", 1),
        ("10.100.200.123", "10.100.200.123"),
        ("64,32,16", "64,32,16"),
    ],
)
def test_a_decimal_comma_counts_where_the_delimiter_is_not_a_comma(delimiter, cell, value):
    assert cell_value(delimiter, cell) == value


@pytest.mark.parametrize(
    ("cell", "beside", "value"),
    [
        ("4.000", "0,5", 4000),
        ("4,000", "0.5", 4000),
        ("4,000", "0,5", 4),
        ("0.125", "0,5", 0.125),
        ("1.234,5", "1", 1234.5),
        ("1\N{NO-BREAK SPACE}234\N{NO-BREAK SPACE}567", "1", 1234567),
        ("10.100.200.123", "0,5", "10.100.200.123"),
    ],
)
def test_a_thousands_separator_is_not_read_as_a_decimal_mark(cell, beside, value):
    assert cell_value(";", cell, beside) == value


LOAD_AND_COMPARE = """
import csv, gc, locale, logging, os, signal, sys, threading, warnings
import pandas  # importing it adds warning filters of its own

def settings():
    return (
        csv.field_size_limit(), csv.list_dialects(),
        gc.isenabled(), gc.get_threshold(), gc.get_freeze_count(),
        list(warnings.filters), dict(os.environ), os.getcwd(), locale.setlocale(locale.LC_ALL),
        logging.root.level, list(logging.root.handlers), signal.getsignal(signal.SIGINT),
        sys.getrecursionlimit(), sys.getswitchinterval(), sys.excepthook, threading.excepthook,
    )

before = settings()
import rltui
print(*(len(rltui.load(path).history()) for path in sys.argv[1:]))
assert settings() == before, [pair for pair in zip(before, settings()) if pair[0] != pair[1]]
"""


@pytest.mark.slow
def test_load_reads_a_huge_cell_and_changes_nothing_global(tmp_path):
    table = tmp_path / "progress.csv"
    table.write_text(f'training_iteration,lengths,score\n1,"{[500] * 100_000}",2.5\n')
    fixtures = Path(__file__).parents[1] / "fixtures"
    others = [fixtures / "di_engine" / "serial-rerun", fixtures / "console" / "ray-2.9-ppo.log"]
    command = [sys.executable, "-c", LOAD_AND_COMPARE, table, copy_of("pbt", tmp_path / "ray"), *others]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    rows = list(map(int, done.stdout.split()))
    assert rows[0] == 1
    assert all(rows)
