"""`rainbow export`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from rainbow_agents.commands.flags import (
    GAME_HELP,
    GameOptions,
    Players,
    game_options,
    point_to_newest,
)
from rainbow_envs.support.outputs import check_writable


def export(
    policy: Annotated[
        str,
        Argument(
            help="A run folder, a weights file, a built-in network, or an ONNX file to label."
        ),
    ],
    file: Annotated[Path, Argument(metavar="FILE.onnx", help="The file to write.")],
    game: Annotated[
        str | None,
        Option(help=f"If POLICY does not say: {GAME_HELP}", callback=point_to_newest),
    ] = None,
    players: Players = None,
    option: GameOptions = None,
    temperature: Annotated[
        float | None, Option(help="At which it draws its actions; its own unless told.")
    ] = None,
) -> None:
    """Write a network as ONNX: from observation and action_mask to logits."""
    from rainbow_agents.onnx.exporting import export_onnx  # needs the extra

    check_writable(file := file.expanduser(), "FILE.onnx")
    label = export_onnx(policy, file, game, game_options(players, option), temperature)
    own = label.options
    tables = f"up to {own.pad_to}" if own.pad_to else own.num_players
    typer.echo(f"Wrote {file}, for {label.spec.id} with {tables} players")
