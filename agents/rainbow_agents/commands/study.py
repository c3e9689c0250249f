"""`rainbow study`: the results of `rainbow play --study`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, echo

from rainbow_agents.commands.flags import AsJson
from rainbow_envs.render.lettering import counted, printable
from rainbow_envs.support.shell import quoted


def study(
    folder: Annotated[Path, Argument(help="The folder that rainbow play --study wrote.")],
    dataset: Annotated[
        Path | None,
        Option(help="Write the people's moves to this .npz file, for behavior cloning."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Report each policy's score with the people of a human study, with 95% intervals."""
    # SciPy takes a second to import, and other commands should not wait for it.
    from rainbow_agents.reports import formats
    from rainbow_agents.reports.terminal import print_tables
    from rainbow_agents.web.study_results import StudyResults

    found = StudyResults(folder)
    if dataset:
        command = quoted(["rainbow", "study", folder, "--dataset", dataset])
        games = found.write_dataset(dataset, command)
        echo(printable(f"Wrote {dataset} ({counted(games, 'game')})"), err=True)
    results = found.results()
    if as_json:
        figures, plan = [result.to_dict() for result in results], found.plan
        print(
            formats.as_json(
                "study-results",
                game=plan.game,
                options=plan.options,
                finished=found.finished,
                scored=found.scored,
                idle=found.idle,
                crashes=found.crashes,
                results=figures,
            )
        )
    else:
        print_tables(found.tables(results))
