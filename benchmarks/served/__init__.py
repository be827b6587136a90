"""The CPU time that a server spends on a streamed run, beside Aegra's."""
