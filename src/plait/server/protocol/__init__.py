"""The newer protocol, in which a client sends commands to a thread and listens to the whole thread.

A run that a command starts records version 3 events (`recording.py`). Listeners get the events of a
thread's runs one run after another (`wire.py`), whichever way those were started.
"""
