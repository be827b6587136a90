"""Views of the engine's events and positions, in the shapes that callers and tracers know.

`modes.py` turns events into stream parts and `formats.py` shapes those for a version. `tracing.py`
turns the same events into callback runs, and `snapshots.py` shows a stored thread. All of them leave
out private fields through `privacy.py`. A new format is one more `Observer`, and needs no change to
the engine.
"""
