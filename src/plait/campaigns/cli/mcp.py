"""`plait campaigns mcp`: the analyst's tools for any assistant."""

from plait.campaigns.cli.opening import AsOf, Client, User, Warehouse, open_analyst
from plait.extras import require_extra


def mcp(
    as_of: AsOf = None, client: Client = None, user: User = "default", warehouse: Warehouse = None
) -> None:
    """Offer the analyst's read-only tools to an MCP client, over standard input and output."""
    require_extra("campaigns,mcp", "duckdb", "sqlglot", "mcp")
    from plait.campaigns.model.mcp_server import serve
    from plait.campaigns.model.tools import Tools
    from plait.campaigns.plan.days import parse_day

    day = parse_day(as_of)
    analyst = open_analyst(warehouse=warehouse, client=client)
    serve(lambda: Tools(analyst.source, analyst.memory(user).all(), day))
