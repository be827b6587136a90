"""`plait campaigns mcp`, as a process, against the official client."""

import asyncio
import os
import sys

import jsonschema
from mcp import ClientSession, StdioServerParameters, stdio_client

from plait.campaigns.data import ImportOptions, open_workspace
from tests.campaigns.tables import flight, write_table


def in_a_session(home, use, *flags):
    command = ["-c", "from plait.cli import main; main()", "campaigns", "mcp", *flags]
    server = StdioServerParameters(
        command=sys.executable, args=command, env=os.environ | {"PLAIT_HOME": str(home)}
    )

    async def run():
        with (home / "errors.txt").open("w") as errors:
            async with stdio_client(server, errors) as streams, ClientSession(*streams) as session:
                await session.initialize()
                await use(session)

    asyncio.run(run())


def add(home, client, rows):
    open_workspace(home).import_files(
        [write_table(home / f"{client}.csv", rows)], ImportOptions(client=client)
    )


def test_an_assistant_finds_its_way_and_gets_computed_figures(tmp_path):
    async def use(session):
        tools = {tool.name: tool for tool in (await session.list_tools()).tools}
        assert {"describe_data", "figures", "pace", "what_if"} <= set(tools) and "remember" not in tools
        for tool in tools.values():
            assert tool.annotations.readOnlyHint and tool.description
            jsonschema.Draft202012Validator.check_schema(tool.inputSchema)
        assert "no data yet" in (await session.call_tool("figures", {})).content[0].text

        add(tmp_path, "Acme", flight("Spring", 15, 400) + flight("Autumn", 15, 100))  # While it runs.
        described = (await session.call_tool("describe_data")).structuredContent
        assert described["columns"]["campaign"]["values"] == 2 and "ctr" in described["metrics"]
        values = await session.call_tool("column_values", {"column": "campaign", "containing": "spr"})
        assert values.structuredContent["values"] == ["Spring"]

        weekends = {"metrics": ["spend"], "by": ["campaign"], "when": {"weekdays": [5, 6]}}
        jsonschema.validate(weekends, tools["figures"].inputSchema)
        figures, pacing = await asyncio.gather(
            session.call_tool("figures", weekends), session.call_tool("pace")
        )
        (table,) = [block for block in figures.structuredContent["blocks"] if block["kind"] == "table"]
        assert {row[0]["value"]: row[1]["value"] for row in table["rows"]} == {"Spring": 2000, "Autumn": 500}
        assert "weekends" in figures.content[0].text.splitlines()[0]
        assert "over-pacing" in pacing.content[0].text and not pacing.isError

        for arguments, culprit in (
            ({"filter": []}, "filter"),
            ({"metrics": ["spent"]}, "spend"),
            ({"filters": [{"column": "campaign", "values": ["Winter"]}]}, "Winter"),
        ):
            refusal = await session.call_tool("figures", arguments)
            assert refusal.isError and culprit in refusal.content[0].text

    in_a_session(tmp_path, use)


def test_it_can_be_held_to_one_client_and_one_day(tmp_path):
    add(tmp_path, "Acme", flight("Spring", 15, 400))
    add(tmp_path, "Globex", flight("Secret", 15, 900))

    async def use(session):
        calls = [("describe_data", {}), ("figures", {"metrics": ["spend"]}), ("pace", {})]
        text = " ".join([(await session.call_tool(*call)).content[0].text for call in calls])
        assert "4,000.00" in text and "Globex" not in text and "Secret" not in text

    in_a_session(tmp_path, use, "--client", "Acme", "--as-of", "2025-06-10")
