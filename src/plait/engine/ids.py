"""Ids that are the same in every process that resumes a step."""

from hashlib import blake2b


def digest(*parts: object) -> str:
    return blake2b(repr(parts).encode(), digest_size=16).hexdigest()


def as_uuid(hexadecimal: str) -> str:
    return (
        f"{hexadecimal[:8]}-{hexadecimal[8:12]}-{hexadecimal[12:16]}-{hexadecimal[16:20]}-{hexadecimal[20:]}"
    )


def task_id(checkpoint_id: str, key: str, node: str) -> str:
    """`key` is the task's place in the frontier of that checkpoint, or a subtask's place under it."""
    return as_uuid(digest(checkpoint_id, key, node))
