"""A question as a typed plan, its results, and the answer made of them. Nothing here reads or computes."""
