"""The job system: runs that are stored first, and carried out by whichever process gets to them.

A run is one row, whether it came over HTTP or from a `Fleet`, and whether a server replica or a Temporal
worker carries it out. A process claims the run, which gives it a token, and every write of that attempt
checks the token in its own transaction. A step's checkpoint, the events that tell of it, and what a later
attempt must know all go into that one transaction. So an attempt can be lost at any moment, and the
next goes on from a state that was true.

    rows, tables    what is stored
    formats         outcomes and notes, as bytes in those rows
    run_table       queueing, cancelling and ending
    claims          taking a run, or one lane of it
    fence           the checks of each write
    journal         an attempt's rows and events, while they wait for a transaction
    pump            writes what no step is about to write, for all attempts at once
    rejoining       the engine's executor for a run that may have begun elsewhere
    attempt         one attempt, from the claim to the last write
    event_log       a run's stream
    watcher         waiting for runs that other processes carry out
    holders         telling that a replica has died or frozen
    rollback        taking a run's writes back
"""
