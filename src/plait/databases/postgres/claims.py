"""The two ways to hold a lock, as statements on one session. Each respects the other.

On a direct connection it is an advisory lock, which ends with its process. Behind a pooler no session is
Plait's for longer than a transaction, and keeping one open would take a server connection from the very
writes that the lock is for. There it is a lease: a row with a holder and a deadline, by the server's clock.

Leases are rows of `plait_progress`, in a namespace that no graph can have. So they need no table that a
role might be unable to create, and no grant that it might lack.

Several statements go in one string, which is one round trip and one transaction. Only numbers, and names
that are quoted, are put into them.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from hashlib import blake2b

import psycopg
from psycopg.rows import TupleRow

from plait.databases.postgres.sessions import Session

LEASE_SECONDS = 5

_LEASES = "thread = '' and namespace = '|lock' and seq = 0"


@dataclass(frozen=True, slots=True)
class Claim:
    """A lock. `schema` holds the tables that it guards, and `role` may use them. Both are quoted."""

    schema: str
    role: str = field(compare=False)
    key: int

    @property
    def advisory_key(self) -> int:
        """Advisory locks know nothing of schemas. In `public` the key is the one that every release uses."""
        if self.schema == "public":
            return self.key
        return self.key ^ int.from_bytes(blake2b(self.schema.encode(), digest_size=8).digest()) >> 2


def _moment(seconds_from_now: int = 0) -> str:
    """Big-endian milliseconds. A lease's body starts with its deadline, so it compares like one."""
    return f"int8send((extract(epoch from clock_timestamp()) * 1000)::bigint + {seconds_from_now * 1000})"


def _live_lease(claim: Claim) -> str:
    return f"select from {claim.schema}.plait_progress where {_LEASES} and task = '{claim.key}' and body > {_moment()}"


def _run(session: Session, claim: Claim, *statements: str) -> list[list[TupleRow]]:
    """The rows of each statement that returns any."""
    settings = (
        "set transaction isolation level read committed",
        f"set local role {claim.role}",
        "set local synchronous_commit = off",  # a crash ends every hold anyway
        "set local lock_timeout = '1s'",  # the locks of the whole process wait behind this statement
    )
    cursor = session.execute("; ".join((*settings, *statements)).encode())
    results = []
    while cursor.nextset():
        if cursor.description is not None:
            results.append(cursor.fetchall())
    return results


def is_free(session: Session, claim: Claim) -> bool:
    """Whether nobody on another session holds it."""
    advisory = f"pg_try_advisory_xact_lock_shared({claim.advisory_key})"
    return _run(session, claim, f"select {advisory} and not exists ({_live_lease(claim)})") == [[(True,)]]


class AdvisoryLocks:
    def __init__(self, session: Session) -> None:
        self._session = session
        session.execute(
            # The server then notices within five seconds that this machine has vanished.
            "set tcp_keepalives_idle = 2; set tcp_keepalives_interval = 1; set tcp_keepalives_count = 2;"
            # The session is idle while a slow node works. PostgreSQL has had this setting since version 14.
            "select set_config(name, '0', false) from pg_settings where name = 'idle_session_timeout'"
        )
        self._taken: set[Claim] = set()

    def take(self, claim: Claim) -> bool:
        # In this order: a lease is granted only under the advisory lock, so none can come in between.
        statements = (
            f"select pg_try_advisory_lock({claim.advisory_key})",
            f"select exists ({_live_lease(claim)})",
        )
        try:
            [(locked,)], [(leased,)] = _run(self._session, claim, *statements)
        except BaseException:
            with suppress(psycopg.Error):  # an advisory lock outlives a transaction that fails
                self._unlock(claim)
            raise
        if locked and leased:
            self._unlock(claim)
        elif locked:
            self._taken.add(claim)
        return claim in self._taken

    def renew(self, claims: Iterable[Claim]) -> set[Claim]:
        """Those that are still held."""
        self._session.execute("select")  # to find out whether the connection has dropped
        return self._taken.intersection(claims)

    def release(self, claim: Claim) -> None:
        if claim in self._taken:
            self._taken.remove(claim)
            self._unlock(claim)

    def _unlock(self, claim: Claim) -> None:
        self._session.execute(f"select pg_advisory_unlock({claim.advisory_key})".encode())


class Leases:
    def __init__(self, session: Session, holder: bytes) -> None:
        self._session = session
        self._holder = f"decode('{holder.hex()}', 'hex')"
        self._body = f"{_moment(LEASE_SECONDS)} || {self._holder}"

    def take(self, claim: Claim) -> bool:
        statement = f"""
            insert into {claim.schema}.plait_progress as lease (thread, namespace, seq, task, body)
            select '', '|lock', 0, '{claim.key}', {self._body}
            where not exists ({_live_lease(claim)} and substr(body, 9) <> {self._holder})
                and pg_try_advisory_xact_lock_shared({claim.advisory_key})
            on conflict (thread, namespace, seq, task) do update set body = excluded.body
                where lease.body < {_moment()} or substr(lease.body, 9) = {self._holder}
            returning true"""
        return _run(self._session, claim, statement) == [[(True,)]]

    def renew(self, claims: Iterable[Claim]) -> set[Claim]:
        """Those that are still held. One that has lapsed is not: it may have become an advisory lock."""
        groups: dict[tuple[str, str], list[Claim]] = defaultdict(list)
        for claim in claims:
            groups[claim.schema, claim.role].append(claim)
        kept: set[Claim] = set()
        for group in groups.values():
            # One tenant's table may be locked or gone. That must not cost the others their leases.
            with suppress(psycopg.errors.LockNotAvailable, psycopg.ProgrammingError):
                kept |= self._renew_alike(group)
        return kept

    def _renew_alike(self, claims: list[Claim]) -> set[Claim]:
        table = f"{claims[0].schema}.plait_progress"
        tasks = ", ".join(f"'{claim.key}'" for claim in claims)
        renewal = f"""
            update {table} set body = {self._body}
            where {_LEASES} and task in ({tasks}) and substr(body, 9) = {self._holder} and body > {_moment()}
            returning task::bigint"""
        left_by_the_dead = f"""
            delete from {table} where {_LEASES} and task in (
                select task from {table} where {_LEASES} and body < {_moment(-60)} for update skip locked)"""
        (rows,) = _run(self._session, claims[0], renewal, left_by_the_dead)
        keys = {key for (key,) in rows}
        return {claim for claim in claims if claim.key in keys}

    def release(self, claim: Claim) -> None:
        mine = f"{_LEASES} and task = '{claim.key}' and substr(body, 9) = {self._holder}"
        _run(self._session, claim, f"delete from {claim.schema}.plait_progress where {mine}")
