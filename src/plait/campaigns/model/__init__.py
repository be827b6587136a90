"""Models as users of the analyst: its own agent, and any MCP client. They write steps, and code computes."""
