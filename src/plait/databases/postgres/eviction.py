"""Statements that end the sessions of a process that has frozen. A role may end only its own."""

from typing import Final

LABEL: Final = "plait job"
"""The `application_name` of a transaction that may be ended, because its work can be done again."""

_OURS: Final = "usename = session_user and datname = current_database() and pid <> pg_backend_pid()"

# The server's own timeout for idle transactions misses one that stopped in the middle of a statement.
FROZEN_TRANSACTIONS: Final = f"""
    select pg_terminate_backend(pid) from pg_stat_activity
    where application_name = '{LABEL}' and {_OURS} and xact_start is not null and wait_event_type = 'Client'
        and state_change < now() - interval '3 seconds'
        and (state_change < now() - interval '10 seconds' or pid in (
            select unnest(pg_blocking_pids(pid)) from pg_stat_activity where wait_event_type = 'Lock'))"""

LOCK_HOLDER: Final = f"""
    select pg_terminate_backend(pid) from pg_stat_activity where {_OURS} and pid in (
        select pid from pg_locks where locktype = 'advisory' and mode = 'ExclusiveLock' and granted
            and objsubid = 1 and (classid::bigint << 32 | objid::bigint) = ?)"""
