"""`stream_events(version="v3")`: one flow of protocol events, read through as many views as the caller likes.

    feed.py         pulls the next event from the run, whenever any reader has run out
    router.py       gives it to the transformers of the run, and to those of the subgraph that it came from
    transformer.py  a transformer picks what it wants and pushes it to a channel
    channel.py      where it waits for its reader
    runs.py         what the caller holds: the channels by name, and the run's output

Nothing runs in the background, so a run goes only as fast as it is read.
"""
