"""What the inspector's page is told about graphs and threads. `routes/inspector.py` puts it on HTTP."""
