"""Tests that have days of their own, apart from those of the question or of another test."""

from dataclasses import replace

from plait.campaigns.language.draft import Reading


def read_tested_days(reading: Reading) -> None:
    draft = reading.draft
    if draft.move or any(test.when for test in draft.having):
        return
    if len(draft.having) == 2:
        _read_two_tests(reading)
    elif draft.having and len(draft.periods) == 2 and are_days_of_a_test(reading):
        asked, tested = draft.periods
        draft.having = [replace(test, when=tested) for test in draft.having]
        draft.periods, draft.compares = [asked], False


def are_days_of_a_test(reading: Reading) -> bool:
    """In "spend in May on the ads with no sales in April" the later days only pick the ads."""
    if len(reading.stretches) != 2 or reading.had("VS", "MOVE", "COMPARE"):
        return False
    first, second = (each.token for each in reading.stretches)
    tags = [token.tag for token in reading.sentence.original_between(first, second)]
    return (
        "COLUMN" in tags and "AND" not in tags and not {"CMP", "NOT"}.isdisjoint(tags[tags.index("COLUMN") :])
    )


def _read_two_tests(reading: Reading) -> None:
    """In "over 5,000 in April but under 5,000 in May" each test has its own days."""
    draft, tokens = reading.draft, reading.sentence.original
    tests = [token for token in tokens if token.tag == "CMP"]
    if len(tests) != 2:
        return
    joints = [t.start for t in tokens if t.tag == "AND" and tests[0].start < t.start < tests[1].start]

    def one_each(starts: list[int]) -> bool:
        return len(starts) == 2 and bool(joints) and starts[0] < joints[-1] < starts[1]

    names = [mention for mention in reading.mentions if not mention.filter.exclude]
    has_own_items = (
        one_each([name.token.start for name in names]) and names[0].filter.column == names[1].filter.column
    )
    has_own_days = len(draft.periods) == 2 and one_each([each.token.start for each in reading.stretches])
    # Only tests against plain amounts are in the draft in the order in which they were said.
    are_amounts = not any(test.of or test.like for test in draft.having)
    if has_own_days and are_amounts and not has_own_items:
        draft.having = [
            replace(test, when=when) for test, when in zip(draft.having, draft.periods, strict=True)
        ]
        draft.periods, draft.compares = [], False
    elif has_own_days or (has_own_items and are_amounts):
        reading.refuse(
            "I cannot give each test in {} its own items or days. Ask about one at a time.", *tests
        )
