"""The records of `over_time` and `breakdowns`, the state fields that list figures by day or by a column."""

from datetime import date

from plait.campaigns.analysis.metrics import MEASURES, weight, with_ratios
from plait.campaigns.catalogue import Catalogue
from plait.campaigns.data import Account
from plait.campaigns.plan.results import CannotAnswerError
from plait.campaigns.plan.steps import TIME_COLUMNS, Figures
from plait.campaigns.running.measuring import days_of
from plait.campaigns.running.sums import Summer
from plait.campaigns.state import Record

_UNITS = {"date": "day", "week": "week", "month": "month"}


def listed_fields(
    step: Figures, catalogue: Catalogue, account: Account, as_of: date | None
) -> dict[str, list[Record]]:
    if len(step.by) != 1 or (step.by[0] in TIME_COLUMNS and step.by[0] not in _UNITS):
        return {}
    (column,) = step.by
    try:
        summer = Summer(catalogue, [account], as_of)
        groups = summer.groups(
            step.by, step.filters, step.when, [name for name in MEASURES if name in catalogue.measures]
        )
    except CannotAnswerError:
        return {}
    sums = [(group, with_ratios({k: v for k, v in group.sums.items() if v is not None})) for group in groups]
    if column not in _UNITS or not catalogue.has_days:
        records = [each | {"dimension": column, "name": group.labels[0]} for group, each in sums]
        return {"breakdowns": sorted(records, key=weight, reverse=True)}
    all_days = summer.days(step.when)
    dated = [(days_of(group, step.by, all_days), each) for group, each in sums]
    return {
        "over_time": [
            each | {"unit": _UNITS[column], "period": [str(days[0]), str(days[-1])]} for days, each in dated
        ]
    }
