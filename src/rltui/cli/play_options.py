"""The options with which `eval` and `ship` restore a checkpoint and choose its env."""

from collections.abc import Callable
from typing import Any

import click

from rltui.evaluation.settings import ENV_SOURCES, EvaluationSettings, parse_env_config
from rltui.model import UsageError

_OPTIONS = [
    click.option("--seed", metavar="S", default=0, help="The first episode's seed. [0]"),
    click.option("--max-steps", metavar="N", type=int, help="Cut each episode at this length."),
    click.option("--timeout", metavar="S", default=600.0, help="Fail if no episode ends in S seconds. [600]"),
    click.option(
        "--python",
        metavar="EXE",
        type=click.Path(),
        help="Play with this Python, such as the one that trained it.",
    ),
    click.option("--ignore-version", is_flag=True, help="Try a checkpoint that another Ray release wrote."),
    click.option(
        "--script", metavar="'FILE ARGS'", help="Run the training script until it registers the env."
    ),
    click.option(
        "--import",
        "imports",
        metavar="MODULE_OR_FILE",
        multiple=True,
        help="Import this before restoring. Repeat it for more.",
    ),
    click.option(
        "--env-from",
        type=click.Choice(ENV_SOURCES),
        default="training",
        help="Play the env of training, or that of evaluation. [training]",
    ),
    click.option(
        "--env", metavar="SPEC", help="Play another env: a registered name, module.Class or gymnasium id."
    ),
    click.option("--env-config", metavar="JSON", help="Override keys of the environment's config."),
    click.option("--no-cache", is_flag=True, help="Play stored episodes again."),
]


def play_options(command: Callable[..., Any]) -> Callable[..., Any]:
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


def settings_from(given: dict[str, Any]) -> EvaluationSettings:
    """Return the settings for these options, and for any others that have a setting's name."""
    others = {name: value for name, value in given.items() if name not in ("env_config", "no_cache")}
    return EvaluationSettings(
        **others, env_config=parse_env_config(given["env_config"]), cache=not given["no_cache"]
    )


class PlayingCommand(click.Command):
    """Explains an unknown option that was probably meant for the `--script`."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        has_script = "--script" in args
        try:
            return super().parse_args(ctx, args)
        except click.NoSuchOption as error:
            if not has_script:
                raise
            advice = (
                f"If it is your script's, quote them together: --script 'train.py {error.option_name} …'."
            )
            raise UsageError(f"rltui {self.name} has no option {error.option_name}.", advice) from None
