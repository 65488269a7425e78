"""`rltui completion`."""

import click
from click.shell_completion import get_completion_class


@click.command("completion")
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def command(context: click.Context, shell: str) -> None:
    """Print a shell's completion script.

    \b
    bash, zsh:  eval "$(rltui completion bash)"
    fish:       rltui completion fish | source
    """
    completion = get_completion_class(shell)
    assert completion is not None
    print(completion(context.find_root().command, {}, "rltui", "_RLTUI_COMPLETE").source())
