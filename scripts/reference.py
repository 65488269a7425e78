"""Write the generated parts of docs/commands.md and docs/keys.md: `python -m scripts.reference`."""

from collections import Counter
from pathlib import Path

import click

from rltui.cli.main import commands
from rltui.tui.actions import SECTIONS

DOCS = Path(__file__).parents[1] / "docs"
_START, _END = "<!-- generated -->", "<!-- /generated -->"


def command_reference():
    """Return each command with its options. An option that several commands have is explained once."""
    listed = {name: commands.get_command(None, name) for name in commands.list_commands(None)}
    options = {name: list(_options(command)) for name, command in listed.items()}
    uses = Counter(option for own in options.values() for option in own)
    lines = []
    for name, command in listed.items():
        arguments = command.collect_usage_pieces(click.Context(command))[1:]
        lines += [f"### `{' '.join(['rltui', name, *arguments])}`", "", command.get_short_help_str(200)]
        if shared := [f"`{option[0]}`" for option in options[name] if uses[option] > 1]:
            lines[-1] += f" Shared options: {' '.join(shared)}."
        own = [_item(option) for option in options[name] if uses[option] == 1]
        lines += ["", *own, ""] if own else [""]
    shared = [_item(option) for option, count in uses.items() if count > 1]
    return "\n".join(["## Each command", "", *lines, "## Shared options", "", *shared])


def _options(command):
    """Yield each option's long name, its usage and its help."""
    for option in command.params:
        if isinstance(option, click.Option) and not option.hidden:
            usage, _ = option.get_help_record(click.Context(command))
            yield option.opts[-1], usage, option.help


def _item(option):
    return f"- `{option[1]}`: {option[2]}"


def key_reference():
    lines = []
    for title, actions in SECTIONS.items():
        lines += [f"## {title}", "", *(f"- `{one.shown}` {one.help} (`{one.id}`)" for one in actions), ""]
    return "\n".join(lines[:-1])


def pages():
    """Yield the path of each page, and its text with the generated part up to date."""
    for name, generate in (("commands.md", command_reference), ("keys.md", key_reference)):
        before, rest = (DOCS / name).read_text(encoding="utf-8").split(_START)
        yield DOCS / name, f"{before}{_START}\n{generate()}\n{_END}{rest.split(_END)[1]}"


if __name__ == "__main__":
    for path, text in pages():
        path.write_text(text, encoding="utf-8")
