"""The names and platforms in a remembered target."""

from functools import lru_cache

from plait.campaigns.data import Entity, Source
from plait.campaigns.language import vocabulary
from plait.campaigns.language.names import Mention, Names


@lru_cache(maxsize=4)
def _index(entities: tuple[Entity, ...]) -> Names:
    return Names(entities)


def find_names(text: str, source: Source) -> list[Mention]:
    return _index(tuple(source.entities())).find(text)


def platforms_in(text: str) -> set[str]:
    return {platform for platform, pattern in vocabulary.PLATFORM_WORDS.items() if pattern.search(text)}
