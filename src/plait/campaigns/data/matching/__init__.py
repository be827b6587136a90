"""Deciding, when a report is imported, whose it is and how it stands to the reports that are there.

`likeness`, `pairing` and `evidence` weigh figures and touch no database. `comparing` fetches the figures for
them, `placing` finds the report's home, and `settling` decides which of two reports counts, or asks.
"""
