"""The manual, against the code."""

import dataclasses
import inspect
import re
import shlex
from pathlib import Path

import click
import pytest

import rltui
from rltui.analysis.doctor.finding import CODES
from rltui.cli.main import commands
from scripts.reference import pages
from tests.support import ask, real

ROOT = Path(__file__).parents[1]
MANUAL = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
PAGES = [*MANUAL, ROOT / "CONTRIBUTING.md", ROOT / "benchmarks" / "README.md"]
COMMANDS = {name: commands.get_command(None, name) for name in commands.list_commands(None)}


def text_of(page):
    return (ROOT / "docs" / page).read_text(encoding="utf-8")


def anchors(page):
    headings = re.findall(r"^#+ (.*)", text_of(page), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_the_generated_pages_are_current():
    assert [path.name for path, text in pages() if text != text_of(path)] == [], "python -m scripts.reference"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", text_of(page)):
        target = page.parent / path if path else page
        assert target.exists()
        assert not anchor or anchor in anchors(target)


def test_the_readme_leads_to_every_page():
    assert [page.name for page in MANUAL[1:] if f"(docs/{page.name})" not in text_of(MANUAL[0])] == []


def test_the_example_commands_parse():
    blocks = (block for page in MANUAL for block in re.findall(r"```sh\n(.*?)```", text_of(page), re.S))
    lines = [
        line for block in blocks for line in re.findall(r"\brltui (.*?)(?: > \S+)?(?: +#.*)?$", block, re.M)
    ]
    assert lines
    for words in map(shlex.split, lines):
        command = COMMANDS[words.pop(0) if words[0] in COMMANDS else "browse"]
        command.make_context("rltui", words)


def test_every_option_that_is_named_exists():
    options = (
        one for command in COMMANDS.values() for one in command.params if isinstance(one, click.Option)
    )
    known = {flag for option in options for flag in option.opts + option.secondary_opts}
    named = {flag for page in MANUAL for flag in re.findall(r"`(--[a-z-]+)", text_of(page))}
    assert named - known == set()


def test_every_finding_is_listed_under_its_severity():
    tables = re.findall(r"^\| (Error|Warning|Note) \|.*?\n\n", text_of("doctor.md"), re.M | re.S)
    assert tables == ["Error", "Warning", "Note"]
    listed = {}
    for title, severity in zip(tables, ("error", "warning", "info"), strict=True):
        table = text_of("doctor.md").partition(f"| {title} |")[2].partition("\n\n")[0]
        cells = " ".join(re.findall(r"^\| (.*?) \|", table, re.M))
        listed |= dict.fromkeys(re.findall(r"`(.*?)`", cells), severity)
    assert listed == CODES


def test_the_api_page_names_everything_public():
    methods = {name: method for name, method in vars(rltui.Experiment).items() if name[0] != "_"}
    functions = [rltui.load, rltui.evaluate, rltui.registered_by, *filter(callable, methods.values())]
    names = {
        *rltui.__all__,
        *methods,
        *(name for one in functions for name in inspect.signature(one).parameters),
    }
    names |= {field.name for one in (rltui.Checkpoint, rltui.Evaluation) for field in dataclasses.fields(one)}
    code = " ".join(re.findall(r"`([^`\n]+)`", text_of("api.md")))
    assert names - set(re.findall(r"\w+", code)) == {"self"}


@pytest.mark.parametrize(
    "command", ["ls", "ls --experiments", "checkpoints", "best", "best --config", "show", "doctor", "compare"]
)
def test_the_json_fields_are_those_listed(command):
    block = text_of("commands.md").partition("## JSON")[2].split("```")[1]
    rows = {line[:18].strip(): line[18:] for line in re.sub(r"\n +", " ", block).splitlines()}
    listed = re.sub(r"Trial|Checkpoint", lambda name: rows[name[0]], rows[command])
    found = ask(*command.split(), real("ppo_cartpole"))
    items = [found[name][0] for name in re.findall(r"(\w+)\[", listed)]
    assert {name for one in (found, *items) for name in one} == {"warnings", *re.findall(r"\w+", listed)}
