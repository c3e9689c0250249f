"""The `rainbow` command. It only assembles the commands that each package keeps."""

import os
import sys
import warnings

import typer

from rainbow_agents.commands.benchmark import benchmark
from rainbow_agents.commands.collect import collect
from rainbow_agents.commands.evaluate import evaluate
from rainbow_agents.commands.export import export
from rainbow_agents.commands.play import play
from rainbow_agents.commands.replay import replay
from rainbow_agents.commands.study import study
from rainbow_agents.watching.terminal import escape_what_stdout_cannot_encode
from rainbow_envs import RainbowError
from rainbow_training.cli.compare import compare
from rainbow_training.cli.exploit import exploit
from rainbow_training.cli.plot import plot
from rainbow_training.cli.train import train
from rainbow_training.cli.train_champion import train_champion
from rainbow_training.cli.tune import tune

app = typer.Typer(
    help="Train, evaluate and play Celestial Rainbows and Rainbow Bunny Bop.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for command in (
    train,
    evaluate,
    benchmark,
    exploit,
    compare,
    play,
    replay,
    study,
    collect,
    export,
    tune,
    plot,
):
    app.command()(command)
app.add_typer(train_champion, name="train-champion")


def _explained(error: Exception) -> str:
    if not isinstance(error, OSError) or error.filename is None:
        return str(error)
    is_blocked = isinstance(error, FileExistsError | NotADirectoryError)
    cause = "a file stands where a folder is needed" if is_blocked else error.strerror
    return f"cannot use {error.filename2 or error.filename}: {cause}; name another path"


def _show_warning(message: Warning | str, *where: object, **more: object) -> None:
    print(f"warning: {message}", file=sys.stderr)


def main() -> None:
    os.environ["MPLBACKEND"] = "agg"  # a notebook passes on its own, which we may not have
    escape_what_stdout_cannot_encode()
    try:
        with warnings.catch_warnings():
            warnings.showwarning = _show_warning
            # On Windows a quoted pattern would be expanded too. Commands expand their own.
            app(prog_name="rainbow", windows_expand_args=False)
    except (RainbowError, OSError) as error:
        print(f"error: {_explained(error)}", file=sys.stderr)
        sys.exit(2 if isinstance(error, ValueError) else 1)
