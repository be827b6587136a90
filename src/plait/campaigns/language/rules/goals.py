"""Questions about the target itself, where a figure is neither a threshold nor a rate to forecast by."""

from plait.campaigns.language.draft import Reading

_GOAL = "(METRIC GOAL: | GOAL: METRIC)"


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
