"""`plait campaigns`. Each command imports what it needs when it runs, so `--help` is instant."""

import typer

from plait.campaigns.cli import answers, budgets, clients, data, mcp, memory, ui, watch

app = typer.Typer(help="Import campaign reports and ask questions of them.", no_args_is_help=True)
answers.register(app)
data.register(app)
clients.register(app)
app.command()(watch.watch)
app.command()(watch.alerts)
app.command()(ui.ui)
app.command()(mcp.mcp)
app.add_typer(budgets.app, name="budget")
app.add_typer(memory.app, name="memory")
