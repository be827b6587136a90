"""Questions about goals: the target itself, and which metric is meant by "their goal"."""

from plait.campaigns.language.draft import Reading
from plait.campaigns.language.tokens import Found
from plait.campaigns.voice import listing

_GOAL = "(METRIC GOAL: | GOAL: METRIC)"
_HOLDERS = ("campaign", "order")
_SHAPING = ("COLUMN", "NOUN", "UNIT", "METRIC", "CMP", "END", "TOPIC", "SHARE")


def read_goal_checks(reading: Reading) -> None:
    """ "Is our CPA target 20?" is answered by the target, whatever the CPA is."""
    sentence = reading.sentence
    found = sentence.find(f"^ ASK:yesno ~ {_GOAL} ~ (size=NUMBER) CURRENCY? AND:stop? $")
    if found and sentence.said(found.tokens[0]).lower() in ("is", "was"):
        reading.refuse(
            'To check whether the target is {}, ask "what is our '
            f'{sentence.said(*found.tagged("METRIC"))} target?".',
            found["size"],
        )


def metric_of_the_goals(reading: Reading, test: Found) -> str | None:
    """The one metric that all the goals are on. With several, no one threshold can hold each item to its own.

    A plain question is then left to the verdict on goals, which does. Any other is asked back.
    """
    catalogue, sentence = reading.catalogue, reading.sentence
    stated = reading.goal_metrics() if reading.goal_metrics else [g.metric for g in catalogue.source.goals()]
    metrics = list(dict.fromkeys(stated))
    if len(metrics) < 2:
        return metrics[0] if metrics else catalogue.main_metric
    holders = [t for t in sentence.tokens if t.tag in ("COLUMN", "NOUN") and t.value in _HOLDERS]
    others = [token for token in sentence.tokens if token not in (*test.tokens, *holders)]
    if test.tagged("NUMBER") or test.tagged("FACTOR") or any(token.tag in _SHAPING for token in others):
        labels = listing(map(catalogue.label, metrics))
        reading.refuse(f"The goals are on {labels}. Say which {{}} is about.", *test.tokens)
    else:
        sentence.drop(*holders)
        sentence.take_all("ASK:count")
        sentence.merge(test.tokens, "GOAL")
    return None
