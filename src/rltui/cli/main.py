"""The `rltui` command. It imports only the subcommand that was asked for."""

import atexit
import gc
import importlib
import logging
import os
import sys
import threading
import time
from typing import Any

import click

from rltui import __version__
from rltui.cli import INTERRUPTED
from rltui.cli.signals import Terminated, raise_on_termination
from rltui.cli.streams import install_streams, stdout_failure
from rltui.model import Error
from rltui.model.text import printable_lines

_COMMANDS = (
    *("browse", "best", "ls", "checkpoints", "show", "export", "eval", "ship"),
    *("doctor", "logs", "memory", "compare", "plot", "tail", "tidy", "demo", "completion"),
)
_OWN_OPTIONS = ("--help", "-h", "--version")
_HELP_SETTINGS = {"help_option_names": ["-h", "--help"], "max_content_width": 100}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        module = "evaluate" if cmd_name == "eval" else cmd_name
        command: click.Command = importlib.import_module(f"rltui.cli.{module}").command
        return command

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if args and args[0] not in (*_COMMANDS, *_OWN_OPTIONS):
            _refuse_misspelt_command(args[0])
            args = ["browse", *args]
        elif not args and not ctx.resilient_parsing:
            args = ["browse"]
        return super().parse_args(ctx, args)

    def shell_complete(self, ctx: click.Context, incomplete: str) -> list[Any]:
        from click.shell_completion import CompletionItem

        return super().shell_complete(ctx, incomplete) or [CompletionItem(incomplete, type="file")]


def _refuse_misspelt_command(word: str) -> None:
    if word.isalpha() and not os.path.exists(word):
        from difflib import get_close_matches

        if near := get_close_matches(word, _COMMANDS, n=1, cutoff=0.7):
            raise Error(f"`{word}` is neither a path nor a command.", f"Did you mean `rltui {near[0]}`?")


@click.group(cls=_Commands, context_settings=_HELP_SETTINGS)
@click.version_option(__version__, prog_name="rltui", message="%(prog)s %(version)s")
def commands() -> None:
    """The terminal UI for Ray Tune and RLlib experiments.

    \b
    rltui ~/ray_results/exp        watch it; press b, then Enter, for the best checkpoint
    rltui best ~/ray_results/exp   print that checkpoint's path
    rltui demo                     try it on a bundled run
    """


def main() -> None:
    """Set up the process, run the command, and exit. The Python API does none of this set-up."""
    # numpy would start a thread for each core, which costs more than rltui's small arrays gain.
    os.environ.setdefault("OPENBLAS_DEFAULT_NUM_THREADS", "1")
    tune_garbage_collector()
    if sys.argv[1:2] in (["best"], ["ls"], ["checkpoints"]):
        gc.disable()  # these keep what they read until they exit, so a collection would find nothing
    install_streams()
    raise_on_termination()
    threading.excepthook = _report_thread_fault
    code = _run()
    # A broken pipe means that the reader has all it wants, as with `rltui ls | head`.
    if (failure := stdout_failure()) and not isinstance(failure, BrokenPipeError):
        _show(f"Cannot write to stdout: {failure.strerror}. Check where the output goes, and its disk.")
        code = code or 2
    gc.freeze()  # skips the collection at exit, which would visit everything that was read
    sys.exit(code)


def tune_garbage_collector(thaw_seconds: float = 300) -> None:
    """Keep garbage collection short, by freezing the modules and the loaded data so that it skips them.

    It cannot be turned off, because each line that Textual draws is a reference cycle.
    """
    last_thaw = time.monotonic()

    def on_collection(phase: str, info: dict[str, int]) -> None:
        nonlocal last_thaw
        if gc.get_threshold()[0] > 5_000:  # the first collection, which `rltui.cli` has put off
            gc.freeze()
            gc.set_threshold(5_000, 2, 2)
        elif info["generation"] == 2 and phase == "stop" and len(gc.get_objects(2)) > 50_000:
            gc.freeze()  # so many survivors are loaded data
        elif info["generation"] == 2 and phase == "start" and time.monotonic() > last_thaw + thaw_seconds:
            gc.unfreeze()  # some of it may have become garbage, such as an experiment that was closed
            last_thaw = time.monotonic()

    gc.callbacks.append(on_collection)


def _run() -> int:
    """Run the command, show any failure as one message, and return the exit code."""
    try:
        if os.environ.get("RLTUI_LOG"):
            _start_log()
        code = commands.main(prog_name="rltui", standalone_mode=False)
    except click.ClickException as error:
        error.show(sys.stderr)
        return 2
    except (Exception, KeyboardInterrupt) as error:
        # click wraps an interrupt in Abort.
        return _report((isinstance(error, click.Abort) and error.__context__) or error)
    return code if isinstance(code, int) else 0


def _report(error: BaseException) -> int:
    if isinstance(error, KeyboardInterrupt):
        _show(str(error) or "Interrupted.")
        return error.exit_code if isinstance(error, Terminated) else INTERRUPTED
    if isinstance(error, OSError):  # such as a working folder that has been deleted
        logging.getLogger(__name__).debug("The system refused a call", exc_info=error)
        error = Error(f"{error}.", "Check the disk, and that the current folder still exists.")
    elif not isinstance(error, Error):
        from rltui.userdata.debug_log import report_fault

        error = report_fault(error, "running the command")
    _show(str(error))
    return error.exit_code


def _report_thread_fault(fault: threading.ExceptHookArgs) -> None:
    from rltui.userdata.debug_log import report_fault

    if isinstance(fault.exc_value, Exception):
        message = str(report_fault(fault.exc_value, f"running the thread {threading.current_thread().name}"))
        if sys.stderr is sys.__stderr__:
            _show(message)
        else:  # the TUI has the terminal
            atexit.register(_show, message)


def _start_log() -> None:
    from rltui.export.destination import check_destination
    from rltui.userdata import debug_log

    try:
        check_destination(debug_log.log_path())
        debug_log.start_log(__version__)
    except Error as error:
        del os.environ[debug_log.LOG_VARIABLE]  # faults then go to the default file
        _show(f"{debug_log.LOG_VARIABLE} is ignored. {error}")


def _show(message: str) -> None:
    print(f"rltui: {printable_lines(message)}", file=sys.stderr)
