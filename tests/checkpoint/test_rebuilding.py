"""References and gathered patches give exactly what the plain way gives."""

import random
from itertools import pairwise

import msgspec
import pytest

from plait.checkpoint.patches import Patch, diff_keys
from plait.checkpoint.rebuilding import rebuild
from plait.checkpoint.references import expand, shorten, shorten_patch
from plait.codec import decode, encode


def new_value(chance, depth=2):
    match chance.randrange(6 if depth else 3):
        case 0:
            return chance.choice([None, 1, 1.0, True])
        case 1:
            return chance.randbytes(chance.choice([1, 30, 400])).hex()
        case 2:
            return chance.randbytes(chance.choice([1, 30, 400]))
        case 3:
            return {str(key): new_value(chance, depth - 1) for key in range(chance.choice([0, 3, 20]))}
    return [new_value(chance, depth - 1) for _ in range(chance.choice([0, 3, 60 if depth == 1 else 6]))]


def edited(chance, value):
    if isinstance(value, dict) and value:
        key = chance.choice(list(value))
        rest = {other: item for other, item in value.items() if other != key}
        changed = edited(chance, value[key])
        return chance.choice(
            [rest, {key: changed, **rest}, *[{**value, key: changed}] * 3, {**value, key + "x": 1}]
        )
    if not isinstance(value, list | str | bytes):
        return new_value(chance)
    start, stop = sorted(chance.randint(0, len(value)) for _ in range(2))
    extra = chance.randbytes(40)
    if isinstance(value, list):
        if value and chance.random() < 0.5:
            place = chance.choice([-1, chance.randrange(len(value))]) % len(value)
            return [*value[:place], edited(chance, value[place]), *value[place + 1 :]]
        if chance.random() < 0.1:
            return [item for item in value if chance.random() < 0.6]
        extra = [new_value(chance, 1) for _ in range(2)]
    elif isinstance(value, str):
        extra = extra.hex() + "é"
    choices = value + extra, extra + value, value[:start] + extra + value[stop:], value[stop:] + value[:stop]
    return chance.choice([*choices, value + extra, extra + value + extra])


def states(chance, count):
    state = {name: new_value(chance) for name in "abc"}
    for _ in range(count):
        yield state
        state = dict(state)
        for name in chance.sample("abc", chance.randint(1, 2)):
            luck, other = chance.random(), state.get(chance.choice("abc"))
            if luck < 0.05:
                state.pop(name, None)
            elif luck < 0.2 and len(encode(other)) < 50_000:
                state[name] = chance.choice([edited(chance, other), {"in": [edited(chance, other)]}])
            else:
                state[name] = edited(chance, state.get(name))


def test_any_stretch_of_any_history():
    borrowed = 0
    for seed in range(60):
        chance = random.Random(seed)
        history, steps = list(states(chance, 40)), []
        for before, after in pairwise(history):
            patches = {name: shorten_patch(patch, before) for name, patch in diff_keys(before, after).items()}
            steps.append(msgspec.msgpack.decode(encode(patches), type=dict[str, Patch]))
            borrowed += sum(type(patch).__name__ == "Borrow" for patch in patches.values())
        untouched = encode([history, steps])
        for start, stop in [(0, 39), *(sorted(chance.sample(range(40), 2)) for _ in range(6))]:
            found = rebuild(history[start], steps[start:stop])
            assert encode(sorted(found.items())) == encode(sorted(history[stop].items())), (seed, start, stop)
        assert encode([history, steps]) == untouched
    assert borrowed > 30


def test_any_tree_against_any_state():
    shortened = 0
    for seed in range(40):
        for before, after in pairwise(states(random.Random(seed), 10)):
            stored = encode(shorten(after, before))
            assert encode(expand(decode(stored), before.__getitem__)) == encode(after), seed
            shortened += len(stored) < len(encode(after)) / 4
    assert shortened > 100


@pytest.mark.parametrize("twin", [1.0, True])
def test_items_that_are_only_equal_are_not_taken_from_the_state(twin):
    state, tree = {"held": [[1, "x" * 99]] * 50}, [[twin, "x" * 99]] * 50
    assert encode(expand(decode(encode(shorten(tree, state))), state.__getitem__)) == encode(tree)
