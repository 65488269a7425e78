"""The `rltui` command. It imports only the subcommand that was asked for."""

from __future__ import annotations

import gc
import importlib
import os
import sys

import click

from rltui import __version__
from rltui.cli import INTERRUPTED
from rltui.model.errors import Error
from rltui.model.gc_tuning import collector_paused
from rltui.model.text import printable_lines

_MODULES = {
    "browse": "browse",
    "best": "best",
    "ls": "ls",
    "checkpoints": "checkpoints",
    "show": "show",
    "export": "export",
    "eval": "evaluate",
    "doctor": "doctor",
    "memory": "memory",
    "compare": "compare",
    "tail": "tail",
    "tidy": "tidy",
    "demo": "demo",
    "completion": "completion",
}
_OWN_OPTIONS = ("--help", "-h", "--version")


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _MODULES:
            return None
        with collector_paused():
            command: click.Command = importlib.import_module(f"rltui.cli.{_MODULES[cmd_name]}").command
        return command

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if args and args[0] not in (*_MODULES, *_OWN_OPTIONS):
            _refuse_misspelt_command(args[0])
            args = ["browse", *args]
        elif not args and not ctx.resilient_parsing:
            args = ["browse"]
        return super().parse_args(ctx, args)

    def shell_complete(
        self, ctx: click.Context, incomplete: str
    ) -> list[click.shell_completion.CompletionItem]:
        from click.shell_completion import CompletionItem

        return super().shell_complete(ctx, incomplete) or [CompletionItem(incomplete, type="file")]


def _refuse_misspelt_command(word: str) -> None:
    if word.isalpha() and not os.path.exists(word):
        from difflib import get_close_matches

        if near := get_close_matches(word, _MODULES, n=1, cutoff=0.7):
            raise Error(f"`{word}` is neither a path nor a command.", f"Did you mean `rltui {near[0]}`?")


@click.group(
    cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100}
)
@click.version_option(__version__, prog_name="rltui", message="%(prog)s %(version)s")
def commands() -> None:
    """The terminal UI for Ray Tune and RLlib experiments.

    \b
    rltui ~/ray_results/exp        watch it; press b, then Enter, for the best checkpoint
    rltui best ~/ray_results/exp   print that checkpoint's path
    rltui demo                     try it on a bundled run
    """


def main() -> None:
    # numpy would start a thread for each core, which costs more than rltui's small arrays gain.
    os.environ.setdefault("OPENBLAS_DEFAULT_NUM_THREADS", "1")
    for stream in (sys.stdout, sys.stderr):
        if reconfigure := getattr(stream, "reconfigure", None):
            utf8 = (stream.encoding or "").lower().replace("-", "") == "utf8"
            reconfigure(errors="surrogateescape" if utf8 and stream is sys.stdout else "backslashreplace")
    try:
        code = _run()
        sys.stdout.flush()
    except BrokenPipeError:
        # Python would complain again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        code = 0
    except OSError as error:  # such as a full disk under `> file`
        click.echo(f"rltui: {printable_lines(str(error))}. Check the disk and where output goes.", err=True)
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        code = 2
    gc.freeze()  # spares the collector's last pass over all that was read
    sys.exit(code)


def _run() -> int:
    stdout = sys.stdout
    try:
        code = commands.main(prog_name="rltui", standalone_mode=False)
    except Error as error:
        click.echo(f"rltui: {printable_lines(str(error))}", err=True)
        return error.exit_code
    except click.ClickException as error:
        error.show()
        return 2
    except (click.Abort, KeyboardInterrupt):
        return INTERRUPTED
    except SystemExit:
        # click turns a closed pipe into exit 1, after putting a wrapper in stdout's place.
        if sys.stdout is not stdout:
            raise BrokenPipeError from None
        raise
    return code if isinstance(code, int) else 0
