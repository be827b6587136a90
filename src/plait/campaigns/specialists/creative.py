"""The creative specialist: creatives and sizes against their peers, and fatigue over time."""

from dataclasses import dataclass

from plait.campaigns.analysis.metrics import weight
from plait.campaigns.analysis.verdicts import Verdict
from plait.campaigns.plan.agents import CREATIVE
from plait.campaigns.plan.answer import Block
from plait.campaigns.plan.steps import Analysis, Fatigue, Peers
from plait.campaigns.reader import Reader
from plait.campaigns.specialists import fatigue_wording, peers
from plait.campaigns.specialists.items import Items, fetch_items
from plait.campaigns.specialists.spec import Analysed, CannotAnswerError, Specialist
from plait.campaigns.specialists.wear import FatigueCheck, Tired, check_fatigue
from plait.campaigns.state import CreativeAgentState, Record
from plait.campaigns.voice import Voice, capital, no_column
from plait.campaigns.wording import peers as wording


@dataclass(frozen=True, slots=True)
class Creatives:
    creatives: Items | None
    sizes: Items | None

    @property
    def columns(self) -> list[Items]:
        return [items for items in (self.creatives, self.sizes) if items]


@dataclass(frozen=True, slots=True)
class CreativeVerdicts:
    creatives: list[Verdict]
    sizes: list[Verdict]
    fatigue: FatigueCheck


def get_creatives(reader: Reader) -> Creatives:
    step = reader.step if isinstance(reader.step, Peers) else Peers()
    creatives, sizes = reader.has("creative"), reader.has("size") and "creative" not in reader.where
    if not creatives and not sizes:
        raise CannotAnswerError(no_column(["creative", "size"]))
    if not sizes and "size" in step.columns:
        if "creative" not in step.columns and not reader.has("size"):
            raise CannotAnswerError(no_column(["size"]))
        reader.shortfalls.append(f"{capital(no_column(['size']))}, so sizes cannot be compared.")
    return Creatives(
        fetch_items(reader, "creative", step.metrics) if creatives else None,
        fetch_items(reader, "size", step.metrics) if sizes else None,
    )


def judge(data: Creatives) -> CreativeVerdicts:
    verdicts = peers.judge(data.columns, "creatives")
    creatives, sizes = ([v for v in verdicts if v.dimension == column] for column in ("creative", "size"))
    return CreativeVerdicts(creatives, sizes, check_fatigue(data.creatives))


def present(data: Creatives, found: CreativeVerdicts, step: Analysis, voice: Voice) -> Analysed:
    check = found.fatigue
    tired = {each.name for each in check.tired}
    main = found.creatives or found.sizes
    issues = list(fatigue_wording.advise(check, voice))
    if not isinstance(step, Fatigue):
        issues += [each for each in peers.weak_performers(main, voice) if each.name not in tired]
        # With creatives to act on, a weak size is the same finding twice.
        if found.creatives and not peers.performers(found.creatives, "bottom"):
            issues += peers.weak_performers(found.sizes, voice)
    shared = peers.shared_fields(data.columns, [v for v in main if v.kind != "top" or v.name not in tired])

    caveats = ["A shift in size or placement mix can look like fatigue."] if tired else []
    not_checked = list(fatigue_wording.not_checked(check))
    if not isinstance(step, Fatigue):
        caveats += peers.caveats_on(data.columns, main)
        not_checked += wording.not_checked([*found.creatives, *found.sizes])
    cannot_tell = isinstance(step, Fatigue) and not check.tested and not check.shared
    return Analysed(
        fields=shared
        | {
            "creatives": list(map(peers.record_of, found.creatives)),
            "size_performance": list(map(peers.record_of, found.sizes)),
            "fatigue_indicators": list(map(_record_of, check.tired)),
        },
        blocks=_describe(found, step, voice),
        confidence=0.0 if cannot_tell else peers.confidence_in(data.columns, main),
        issues=issues,
        money=weight(data.columns[0].totals),
        caveats=caveats,
        not_checked=not_checked,
    )


def _describe(found: CreativeVerdicts, step: Analysis, voice: Voice) -> list[Block]:
    fatigue = fatigue_wording.describe(found.fatigue, voice)
    if not isinstance(step, Peers):
        return fatigue
    if found.sizes and (step.columns == ("size",) or not found.creatives):
        return wording.describe(found.sizes, step.end, voice)
    has_news = "size" in step.columns or any(size.is_finding for size in found.sizes)
    sizes = wording.describe(found.sizes, step.end, voice) if has_news else []
    return [*wording.describe(found.creatives, step.end, voice), *fatigue, *sizes]


def _record_of(tired: Tired) -> Record:
    return {
        "name": tired.name,
        "campaign": tired.campaign,
        "change": round(tired.trend.change, 4),
        "days": tired.trend.days,
        "period": [str(tired.period.start), str(tired.period.end)],
        "first_week_ctr": tired.first_week_ctr,
        "last_week_ctr": tired.last_week_ctr,
        "p_value": tired.trend.p_value,
        "active": tired.active,
        "money_at_stake": tired.money_at_stake,
    }


SPECIALIST = Specialist(
    name=CREATIVE,
    title="Creatives",
    state=CreativeAgentState,
    data_field="creative_data",
    analysis_node="analyze_creatives",
    fields=(
        *("creatives", "top_performers", "bottom_performers", "size_performance", "fatigue_indicators"),
        *("summary_metrics", "issues"),
    ),
    data_type=Creatives,
    fetch=get_creatives,
    analyze=lambda data, step, voice: present(data, judge(data), step, voice),
)
