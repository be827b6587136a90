"""`plait dev`: a server that reloads, and that records what only a project's author should see.

One process holds the port and watches the files (`supervisor`). It loads none of the project's code.
Each version of that code gets a process of its own, which serves it or else says why it cannot
(`broken`). There a `recorder` writes tracebacks and model calls to a `notebook`, for the inspector.
"""
