"""The audience specialist: line items, and age, gender and audience columns, each against its peers."""

from dataclasses import dataclass

from plait.campaigns.analysis.metrics import weight
from plait.campaigns.analysis.verdicts import Verdict
from plait.campaigns.plan.agents import AUDIENCE
from plait.campaigns.plan.steps import Analysis, Peers
from plait.campaigns.reader import Reader
from plait.campaigns.specialists import peers
from plait.campaigns.specialists.items import Items, fetch_items
from plait.campaigns.specialists.spec import Analysed, CannotAnswerError, Specialist
from plait.campaigns.state import AudienceAgentState
from plait.campaigns.voice import Voice, capital, no_column
from plait.campaigns.wording import peers as wording

_CUTS = ("audience", "age", "gender", "line_item")


@dataclass(frozen=True, slots=True)
class Segments:
    columns: list[Items]


def get_segments(reader: Reader) -> Segments:
    step = reader.step if isinstance(reader.step, Peers) else Peers()
    asked = list(step.columns) or [cut for cut in _CUTS if cut in reader.where][-1:]
    held = [cut for cut in dict.fromkeys([*_CUTS, *asked]) if reader.has(cut)]
    if not held:
        raise CannotAnswerError(no_column(asked or _CUTS))
    if absent := [cut for cut in asked if cut not in held]:
        if absent == asked:
            raise CannotAnswerError(no_column(absent))
        reader.shortfalls.append(f"{capital(no_column(absent))}.")
    cuts = [cut for cut in asked if cut in held] or held
    return Segments([fetch_items(reader, cut, step.metrics) for cut in cuts])


def judge(data: Segments) -> list[Verdict]:
    return peers.judge(data.columns, "audiences")


def present(data: Segments, verdicts: list[Verdict], step: Analysis, voice: Voice) -> Analysed:
    end = step.end if isinstance(step, Peers) else None
    return Analysed(
        fields={"segments": list(map(peers.record_of, verdicts))}
        | peers.shared_fields(data.columns, verdicts),
        blocks=wording.describe(verdicts, end, voice),
        confidence=peers.confidence_in(data.columns, verdicts),
        issues=peers.weak_performers(verdicts, voice),
        money=weight(data.columns[0].totals),
        caveats=peers.caveats_on(data.columns, verdicts),
        not_checked=list(wording.not_checked(verdicts)),
    )


SPECIALIST = Specialist(
    name=AUDIENCE,
    title="Audiences",
    state=AudienceAgentState,
    data_field="audience_data",
    analysis_node="analyze_segments",
    fields=("segments", "top_performers", "bottom_performers", "summary_metrics", "issues"),
    data_type=Segments,
    fetch=get_segments,
    analyze=lambda data, step, voice: present(data, judge(data), step, voice),
)
