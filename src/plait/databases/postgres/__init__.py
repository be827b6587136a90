"""PostgreSQL through psycopg 3, directly or behind a pooler.

A pooler in transaction mode gives each transaction to whichever server session is free. So unless a
connection is known to be direct, nothing is left on its session: no setting, no prepared statement, no lock.

    sessions                          single connections, and how to tell a direct one
    sources                           where connections come from, and the pool for a URL
    given_pools, given_connections    the user's own; `loops` borrows the async ones
    claims, locks                     keeping other processes off a thread
    eviction                          ending the sessions of a process that has frozen
    database                          statements, transactions, schemas and retries
"""

from plait.databases.postgres.database import PostgresDatabase

__all__ = ["PostgresDatabase"]
