"""Creative fatigue in words."""

from collections.abc import Iterator

from plait.campaigns.analysis.fatigue import MIN_CLICKS, MIN_DAYS
from plait.campaigns.plan.answer import Block, Bullets, Text
from plait.campaigns.specialists.wear import FatigueCheck, SharedDecline, Tired
from plait.campaigns.voice import Voice, percent, plural, some_of
from plait.campaigns.wording.advice import Issue, issue

_MOST_FINDINGS = 10
_NEEDS = f"{MIN_DAYS} days of delivery and {MIN_CLICKS} clicks"


def describe(check: FatigueCheck, voice: Voice) -> list[Block]:
    if check.obstacle:
        return [Text(f"Fatigue cannot be judged: {check.obstacle}.")]
    if not check.tested and not check.shared:
        return [Text(f"Fatigue cannot be judged: too little data. A creative needs {_NEEDS}.")]
    tested = f"{plural(check.tested, 'creative')} with enough data"
    lead = f"No sign of fatigue in any one of the {tested}."
    if check.tired:
        lead = f"Fatigue in {len(check.tired)} of the {tested}."
    elif check.tested == 1:
        lead = (
            "CTR is falling." if check.shared else "No sign of fatigue in the one creative with enough data."
        )
    lines = [*(_tired(each, voice) for each in check.tired), *(_shared(each, voice) for each in check.shared)]
    if len(lines) > _MOST_FINDINGS:
        lines[_MOST_FINDINGS:] = [f"And {len(lines) - _MOST_FINDINGS:,} more."]
    return [Text(lead), *([Bullets(tuple(lines))] if lines else [])]


def not_checked(check: FatigueCheck) -> Iterator[str]:
    if check.obstacle:
        yield f"Fatigue was not checked: {check.obstacle}."
    elif not check.tested:
        yield f"Fatigue was not checked: a creative needs {_NEEDS}, and none has them."
    elif check.too_new:
        yield f"Fatigue was not checked for {some_of(check.too_new)}: a creative needs {_NEEDS}."
    if check.unread:
        yield f"Fatigue was not checked for {some_of(check.unread)}: there are too many. Ask about one campaign."


def advise(check: FatigueCheck, voice: Voice) -> Iterator[Issue]:
    for tired in (each for each in check.tired if each.active):
        action = f"Refresh {voice.name(tired.name)} or rotate it out."
        yield issue("fatigue", tired.name, tired.money_at_stake, _tired(tired, voice), action)
    for shared in check.shared:
        owner = f" in {voice.name(shared.campaign)}" if shared.campaign else ""
        action = f"Test a new creative{owner}: if it holds its CTR, the old ones are worn."
        yield issue("shared_decline", shared.campaign, 0, _shared(shared, voice), action)


def _tired(tired: Tired, voice: Voice) -> str:
    first, last = voice.figure("ctr", tired.first_week_ctr), voice.figure("ctr", tired.last_week_ctr)
    return (
        f"{voice.name(tired.name)} is wearing out: its CTR fell {percent(tired.trend.change)} relative to the "
        f"other creatives from {tired.period.start} to {tired.period.end} "
        f"({first} in its first week, {last} in its last)."
    )


def _shared(decline: SharedDecline, voice: Voice) -> str:
    who = f"{voice.name(decline.names[0])} fell"
    if len(decline.names) > 1:
        owner = f" of {voice.name(decline.campaign)}" if decline.campaign else ""
        who = f"all {len(decline.names)} creatives{owner} fell together, by"
    return (
        f"The CTR of {who} {percent(decline.trend.change)} over {decline.trend.days} days. "
        "The data cannot tell wear from the market."
    )
