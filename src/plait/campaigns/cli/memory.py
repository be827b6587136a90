"""`plait campaigns memory`: what the analyst has been told."""

from typing import Annotated

import typer

from plait.campaigns.cli.data import AsJson
from plait.campaigns.cli.opening import Client, User, Warehouse, open_analyst
from plait.campaigns.cli.printing import print_json

app = typer.Typer(help="List and forget what the analyst has been told to remember.", no_args_is_help=True)


@app.command("list")
def list_learnings(
    user: User = "default", client: Client = None, warehouse: Warehouse = None, as_json: AsJson = False
) -> None:
    """List a user's notes, targets and alert rules, oldest first."""
    analyst = open_analyst(warehouse=warehouse, client=client)
    from plait.campaigns.remembering import concerns, described
    from plait.campaigns.wording.learnings import listed

    in_view = [each for each in analyst.memory(user).all() if concerns(each, analyst.source)]
    learnings = described(analyst.source, in_view)
    records = [learning | {"effect": effect} for learning, effect in learnings]
    if as_json:
        print_json({"learnings": records})
    else:
        typer.echo(listed(learnings))


@app.command()
def forget(
    learning: Annotated[str, typer.Argument(metavar="ID", help="The id that `memory list` shows.")],
    user: User = "default",
) -> None:
    """Forget one learning."""
    removed = open_analyst().memory(user).forget(learning)
    from plait.campaigns.wording.learnings import forgotten

    typer.echo(forgotten([removed]))
