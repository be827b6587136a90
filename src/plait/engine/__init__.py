"""Runs a compiled graph, one step at a time.

A run is a series of frozen positions (`position.py`). The tasks that are due at a position are
given to an executor (`executor.py`), which returns an outcome for each (`outcomes.py`). `apply`
(`apply.py`) makes the next position from those, and the cursor (`cursor.py`) stores it. Whoever
watches is told in typed events (`events.py`). The loop that does this is in `run.py`.

Nothing here knows the shape of a config, a stream part or a callback: those are in `plait.streams`.
"""
