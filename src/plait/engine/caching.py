"""Reusing a node's result for the same input. Loaded only if a node has a cache policy and a cache.

A message that comes without an id is given a random one, so two identical chats differ in their ids.
Those ids are therefore replaced by their places in the input, in the key and in the stored result
alike. A cached result that removes or edits a message then does so to this run's message.
"""

from __future__ import annotations

import re
from collections.abc import Awaitable, Callable, Iterator, Mapping
from typing import TYPE_CHECKING, TypeVar, cast

from plait.codec import TAG, Tree, decode, encode, pack, unpack
from plait.drivers import current_driver
from plait.engine.context import Arguments, TaskContext
from plait.engine.ids import digest
from plait.types import CachePolicy

if TYPE_CHECKING:
    from plait.cache import BaseCache

T = TypeVar("T")

_RANDOM_ID = re.compile("[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_ENTRY_FORMAT = 2  # part of each key, so that a shared cache never serves an entry of another format


async def through_cache(
    task: TaskContext,
    policy: CachePolicy,
    cache: BaseCache,
    compute: Callable[[TaskContext], Awaitable[object]],
) -> object:
    name = task.node.name
    places: dict[str, str] = {}
    if policy.key_func:
        args, kwargs = cast(Arguments, task.input) if task.caller else ((task.input,), {})
        identity: object = policy.key_func(*args, **kwargs)
    else:
        tree = pack(task.input, f"The input of {name!r}, which is its cache key,")
        for message_id in _random_message_ids(_rewritten(tree, {}, sort=True)):
            places.setdefault(message_id, f"\0message {len(places)}")
        identity = _rewritten(tree, places, sort=True)
    key = (task.node.cache_namespace, digest(_ENTRY_FORMAT, identity))

    found = await _using(cache, lambda: cache.get([key]))
    if key in found:
        task.from_cache = True
        ids = {place: message_id for message_id, place in places.items()}
        return unpack(_rewritten(decode(found[key]), ids), f"The cached result of {name!r}")

    result = await compute(task)
    if not task.is_personal:
        entry = encode(_rewritten(pack(result, f"The result of {name!r}"), places))
        await _using(cache, lambda: cache.set({key: (entry, policy.ttl)}))
    return result


async def _using(cache: BaseCache, operation: Callable[[], T]) -> T:
    return await current_driver().call(operation) if cache.blocks else operation()


def _random_message_ids(tree: Tree) -> Iterator[str]:
    if isinstance(tree, dict):
        is_message = TAG in tree and "content" in tree
        if is_message and isinstance(found := tree.get("id"), str) and _RANDOM_ID.search(found):
            yield found
        tree = list(tree.values())
    if isinstance(tree, list):
        for item in tree:
            yield from _random_message_ids(item)


def _rewritten(tree: Tree, replacements: Mapping[str, str], *, sort: bool = False) -> Tree:
    if isinstance(tree, str):
        return replacements.get(tree, tree)
    if isinstance(tree, list):
        return [_rewritten(item, replacements, sort=sort) for item in tree]
    if isinstance(tree, dict):
        return {
            key: _rewritten(tree[key], replacements, sort=sort) for key in (sorted(tree) if sort else tree)
        }
    return tree
