"""Pacing against each kind of plan."""

from dataclasses import replace
from datetime import date

import pytest

from plait.campaigns import Analyst
from plait.campaigns.analysis.pacing import pace
from plait.campaigns.budgets import pace_budgets
from plait.campaigns.data import DataError, ImportOptions, open_workspace
from tests.campaigns.tables import day, flight, write_table

WEEKDAYS_ONLY = (1, 1, 1, 1, 1, 0, 0)


def june(amounts, as_of, budget=10_000, **plan):
    daily = {day(n): amount for n, amount in enumerate(amounts, 1)}
    return pace(budget, day(1), day(30), daily, day(as_of), **plan)


def daily(name, days, spend, budget=100, **columns):
    return flight(name, days, spend, budget=None, **{"Daily budget": budget, **columns})


@pytest.fixture
def workspace(tmp_path):
    return open_workspace(tmp_path)


@pytest.fixture
def load(workspace, tmp_path):
    """Imports each table by a command of its own."""

    def load(*tables, **options):
        for table in tables:
            path = tmp_path / f"report{len(workspace.imports())}.csv"
            workspace.import_files([write_table(path, table)], ImportOptions(**options))

    return load


def paced(source, **asked):
    return {
        each.name: each for account in source.accounts() for each in pace_budgets(source, account, **asked)
    }


def advice(source):
    return {
        each["name"]: each["action"] for each in Analyst(source).ask("How are we pacing?")["recommendations"]
    }


def test_pacing_figures():
    pacing = june([400] * 15, as_of=15)
    assert (pacing.status, pacing.ratio, pacing.projected) == ("over_pacing", 1.2, 12_000)
    assert pacing.depletion == day(25)
    assert pacing.required_daily == pytest.approx(4000 / 15)


def test_the_run_rate_is_the_last_seven_days_with_silent_days_as_zero():
    assert june([1000] * 3 + [70] * 5, as_of=10).run_rate == 50


def test_days_after_the_as_of_date_do_not_count():
    assert june([100] * 30, as_of=10).spent == 1000


@pytest.mark.parametrize(
    ("amounts", "as_of", "status", "depletion"),
    [
        ([], 0, "not_started", None),
        ([100] * 30, 45, "ended", None),
        ([2000] * 6, 10, "exhausted", day(5)),
        ([300] * 5, 15, "not_delivering", None),
        ([200] * 15, 15, "under_pacing", None),
        ([310] * 15, 15, "on_pace", None),
        ([310] * 28, 28, "under_pacing", None),  # The same ratio is too far off with two days left.
    ],
)
def test_pacing_statuses(amounts, as_of, status, depletion):
    pacing = june(amounts, as_of)
    assert (pacing.status, pacing.depletion) == (status, depletion)


@pytest.mark.parametrize(
    ("style", "amounts", "as_of", "status", "trouble"),
    [
        ("ahead", [400] * 10, 10, "on_pace", None),
        ("ahead", [400] * 24, 24, "on_pace", None),
        ("ahead", [400] * 25, 27, "exhausted", None),
        ("ahead", [600] * 10, 10, "over_pacing", "over_pacing"),
        ("ahead", [1000] * 10, 12, "exhausted", "exhausted"),
        ("ahead", [200] * 10, 10, "under_pacing", "under_pacing"),
        ("asap", [1500] * 5, 5, "on_pace", None),
        ("asap", [2000] * 5, 12, "exhausted", None),
        ("asap", [2000] * 6, 6, "exhausted", "exhausted"),
        ("asap", [2000] * 3 + [20] * 7, 10, "on_pace", "drifting"),
        ("asap", [200] * 10, 10, "under_pacing", "under_pacing"),
    ],
)
def test_ahead_and_asap_may_finish_early_but_not_short_or_over(style, amounts, as_of, status, trouble):
    pacing = june(amounts, as_of, style=style)
    assert (pacing.status, pacing.trouble) == (status, trouble)


@pytest.mark.parametrize(("style", "spend"), [("Ahead", 400), ("Ahead", 600), ("ASAP", 900)])
def test_ahead_and_asap_are_never_told_to_cap(workspace, load, style, spend):
    load(flight("Launch", 10, spend, Pacing=style))
    assert "Cap" not in " ".join(advice(workspace).values())


def test_weekday_weights_shape_the_plan_and_the_forecast():
    # June 2025 has 21 weekdays, and the 6th is a Friday.
    pacing = june([0] + [500] * 5, as_of=6, budget=10_500, weekdays=WEEKDAYS_ONLY)
    assert (pacing.status, pacing.ratio, pacing.projected, pacing.depletion) == (
        "on_pace",
        1,
        10_500,
        day(30),
    )


def test_weekdays_that_never_run_are_learned_and_said(workspace, load):
    load(flight("Office", [n for n in range(1, 21) if day(n).weekday() < 5], 400, budget=10_500))
    load(flight("Office", [1], 0, budget=10_500))
    assert paced(workspace)["Office"].ratio == pytest.approx(0.8)
    text = Analyst(workspace).ask("How are we pacing?")["final_response"]
    assert "750.00 a day on the 6 days that it runs" in text
    assert "Nothing has run on Saturdays and Sundays" in text


def test_a_daily_budget_runs_from_the_launch(workspace, load):
    load(daily("Old", 20, 100) + daily("New", range(16, 21), 100))
    new = paced(workspace)["New"]
    assert (new.status, new.start, new.total, new.ratio) == ("on_pace", day(16), 1500, 1)
    assert advice(workspace) == {}


@pytest.mark.parametrize("days", [range(-119, -92), range(1, 30), range(1, 33), range(1, 62)])
def test_a_daily_budget_spent_in_full_is_on_pace_on_any_day_of_any_month(workspace, load, days):
    load(daily("Search", days, 100))
    assert [(each.status, each.ratio, each.trouble) for each in paced(workspace).values()] == [
        ("on_pace", 1, None)
    ]


def test_no_day_is_asked_for_more_than_the_daily_budget(workspace, load):
    load(daily("Slow", 20, 40) + daily("Resumed", [*range(1, 4), *range(13, 21)], 100))
    found = paced(workspace)
    assert (found["Slow"].status, found["Slow"].required_daily) == ("under_pacing", 100)
    assert found["Resumed"].status == "on_pace"
    assert list(advice(workspace)) == ["Slow"]
    assert "60.00 a day that it leaves unused" in advice(workspace)["Slow"]


def test_a_campaign_paused_before_the_data_begins_needs_no_attention(workspace, load):
    load(daily("Live", 20, 100) + daily("Paused", 20, 0) + daily("Halted", 10, 100))
    assert list(advice(workspace)) == ["Halted"]


@pytest.mark.parametrize(
    ("amount", "expected"),
    [
        (lambda n: 100 if n < 11 else 200, 3000),
        (lambda n: 200 if n < 11 else 50, 2500),
        (lambda n: 300 if 6 <= n <= 10 else 100, 3000),
    ],
    ids=["raised", "cut", "changed back"],
)
def test_a_daily_budget_is_followed_through_its_changes(workspace, load, amount, expected):
    load(daily("Search", 20, amount, budget=amount))
    (search,) = paced(workspace).values()
    assert (search.status, search.expected, search.total) == ("on_pace", expected, expected + 10 * amount(20))


@pytest.mark.parametrize("order", [1, -1])
def test_an_older_report_says_what_the_daily_budget_was_on_its_days(workspace, load, order):
    spend = lambda n: 100 if n <= 10 else 200  # noqa: E731
    load(*[daily("Search", 10, spend, budget=100), daily("Search", 20, spend, budget=200)][::order])
    assert [(b.amount, b.start, b.end) for b in workspace.budgets()] == [
        (100, None, day(10)),
        (200, day(11), None),
    ]
    assert paced(workspace)["Search"].ratio == 1


def test_a_daily_budget_changed_by_hand_keeps_its_past(workspace, load):
    load(daily("Search", 20, lambda n: 100 if n < 15 else 150))
    workspace.set_budget("Search", 150, day(15), per_day=True)
    assert (paced(workspace)["Search"].ratio, paced(workspace)["Search"].total) == (1, 1400 + 16 * 150)


def test_campaigns_on_one_named_budget_are_paced_together(workspace, load):
    def member(name, spend, pool):
        return daily(name, 20, spend, **{"Budget name": pool})

    load(
        member("North", 70, "Pool")
        + member("South", 30, "Pool")
        + member("A", 100, "--")
        + member("B", 100, "--")
    )
    assert {name: each.ratio for name, each in paced(workspace).items()} == {"Pool": 1, "A": 1, "B": 1}
    answer = Analyst(workspace).ask("How is North pacing?")
    assert "Pool (shared by North and South) is on pace" in answer["final_response"]
    assert "No budget is known" not in answer["final_response"]


def test_one_budget_can_cover_several_platforms_and_is_paced_once(workspace, load):
    load(flight("Search", 15, 200, budget=None, Currency="USD"), platform="google_ads")
    load(flight("Social", 15, 100, budget=None, Currency="USD", Clicks=7, Impressions=90), platform="meta")
    workspace.set_budget("June", 9000, day(1), day(30), covers=["Search", "Meta"])
    result = Analyst(workspace).ask("How are we pacing?")["agent_results"]["budget_pacing"]
    assert [
        (b["name"], b["budget_metrics"]["spent_to_date"], b["pacing_status"]) for b in result["budgets"]
    ] == [("June", 4500, "on_pace")]
    assert "June (shared by" in Analyst(workspace).ask("How is Social pacing?")["final_response"]


def test_a_shared_budget_is_paced_only_as_far_as_all_of_its_data_goes(workspace, load):
    load(flight("Search", 15, 200, budget=None), platform="google_ads")
    load(flight("Social", 10, 100, budget=None, Clicks=7, Impressions=90), platform="meta")
    workspace.set_budget("June", 9000, day(1), day(30), covers=["Search", "Social"])
    assert (paced(workspace)["June"].as_of, paced(workspace)["June"].ratio) == (day(10), 1)


def test_a_shared_budget_cannot_mix_currencies_or_count_spend_twice(workspace, load):
    load(
        flight("Paris", 5, 1, Currency="EUR", **{"Line Item": "Louvre"})
        + flight("Tokyo", 5, 1, Currency="JPY", **{"Line Item": "Ueno"})
    )
    for covers, refusal in ((["Paris", "Tokyo"], "several currencies"), (["Paris", "Louvre"], "count twice")):
        with pytest.raises(DataError, match=refusal):
            workspace.set_budget("Both", 100, day(1), day(30), covers=covers)


def test_an_account_with_no_campaign_column_can_have_a_budget(workspace, load):
    load([{"Date": day(n), "Spend": 400, "Clicks": 5} for n in range(1, 16)])
    workspace.set_budget("account", 10_000, day(1), day(30))
    assert [(each.status, each.ratio) for each in paced(workspace).values()] == [("over_pacing", 1.2)]
    assert workspace.unset("account") == 1


def test_a_report_with_no_names_gives_the_accounts_budget(workspace, load):
    load([{key: value for key, value in row.items() if key != "Campaign"} for row in flight("", 15, 400)])
    assert [each.ratio for each in paced(workspace).values()] == [1.2]


@pytest.mark.parametrize("end", ["9999-12-31", "2099-12-31", "2037-12-30", "2034-01-01"])
def test_an_open_ended_flight_says_when_it_runs_out(workspace, load, end):
    load(flight("Always", 15, 400, **{"End Date": end}))
    (always,) = paced(workspace).values()
    assert (always.status, always.ratio, always.depletion, always.trouble) == (
        "open_ended",
        None,
        day(25),
        None,
    )
    (brief,) = Analyst(workspace).brief()
    assert max(len(chart.dates) for chart in brief.charts) < 100


def test_an_open_ended_budget_that_runs_out_within_a_week_needs_attention(workspace, load):
    load(flight("Always", 20, 400, budget=None))
    workspace.set_budget("Always", 10_000, day(1))
    assert advice(workspace) == {"Always": "Add budget to Always before 2025-06-25, if it is to go on."}


@pytest.mark.parametrize(
    "may",
    [
        {"Start Date": day(-30), "End Date": day(0)},
        {"Start Date": day(-30), "End Date": day(1)},
        {"Start Date": "", "End Date": ""},
    ],
    ids=["the flight before", "sharing a day", "without dates"],
)
def test_importing_last_months_export_does_not_stop_this_months_pacing(workspace, load, may):
    load(flight("Spring", 15, 400), flight("Spring", range(-30, 1), 300, budget=9300, **may))
    assert (paced(workspace)["Spring"].status, paced(workspace)["Spring"].ratio) == ("over_pacing", 1.2)


def test_a_campaign_missing_from_the_next_daily_files_has_stopped(workspace, load):
    load(flight("A", 7, 333) + flight("B", 7, 333) + flight("C", 7, 333))
    load(*(flight("A", [n], 333) + flight("B", [n], 333) for n in (8, 9)))
    assert paced(workspace)["C"].as_of == day(9)
    assert ("stopped", "C") in [
        (each["kind"], each["name"]) for each in Analyst(workspace).brief()[0].attention
    ]


def test_a_campaign_left_out_of_a_filtered_export_has_not(workspace, load):
    load(flight("A", 7, 333) + flight("B", 7, 300) + flight("C", 7, 350))
    load(flight("A", range(5, 10), 333) + flight("B", range(5, 10), 300))
    assert (paced(workspace)["C"].as_of, paced(workspace)["C"].status) == (day(7), "on_pace")
    assert "C" not in [each["name"] for each in Analyst(workspace).brief()[0].attention]


def test_one_segment_is_edited_or_removed_and_the_others_stay(workspace, load):
    load(flight("Spring", 15, 400))
    july = workspace.set_budget("Spring", 7000, day(31), day(61))
    on_file, _ = workspace.budgets()
    shorter = workspace.replace_budget(on_file, replace(on_file, amount=8000, end=day(20)))
    assert workspace.budgets() == [shorter, july]
    with pytest.raises(DataError, match="would overlap"):
        workspace.replace_budget(shorter, replace(shorter, end=day(40)))
    with pytest.raises(DataError, match="changed or removed since"):
        workspace.remove_budget(on_file)
    workspace.remove_budget(shorter)
    assert workspace.budgets() == [july]
    workspace.unset("Spring")
    assert workspace.budgets() == [on_file]


def test_an_amount_without_dates_changes_the_running_segment(workspace, load):
    load(flight("Spring", 15, 400))
    workspace.set_budget("Spring", 7000, day(31), day(61))
    workspace.set_budget("Spring", 12_000)
    assert [(b.amount, b.start) for b in workspace.budgets()] == [(12_000, day(1)), (7000, day(31))]


def test_an_end_of_the_last_possible_day_is_no_end(workspace, load):
    load(flight("Spring", 15, 400))
    assert workspace.set_budget("Spring", 10_000, day(1), date.max).end is None


def test_a_daily_budget_that_has_just_stopped_is_not_on_pace(workspace, load):
    load(daily("Quiet", 20, 100) + daily("Steady", 22, 100))
    (quiet, steady) = pace_budgets(workspace, workspace.accounts()[0])
    assert (quiet.name, quiet.status, quiet.projected) == ("Quiet", "not_delivering", 2000)
    assert steady.status == "on_pace"
    said = Analyst(workspace).ask("How is Quiet pacing?")["final_response"]
    assert "in the last 2 days" in said
    assert "Widen" not in said


def test_a_daily_budget_is_paced_from_a_cut_that_its_delivery_shows(workspace, load):
    load(daily("Search", 15, 200, budget=50) + daily("Search", 20, 50, budget=50)[15:])
    (paced,) = pace_budgets(workspace, workspace.accounts()[0])
    assert (paced.status, paced.start, paced.spent) == ("on_pace", day(16), 250)


def test_a_total_that_has_stopped_for_two_days_is_not_on_pace():
    stopped = june([345] * 18 + [0, 0], 20)
    assert (stopped.status, stopped.projected) == ("not_delivering", 6210)
    assert june([345] * 19 + [0], 20).status == "on_pace"


@pytest.mark.parametrize(
    ("change", "needs"), [("goes up 20%", 120), ("is raised to 150", 150), ("is cut by 30", 70)]
)
def test_a_changed_daily_budget_is_for_the_days_to_come(workspace, load, change, needs):
    load(daily("Search", 25, 50))
    lead = Analyst(workspace).ask(f"What if Search's budget {change}?")["final_response"].splitlines()[1]
    assert f"needs {needs}.00 a day for 5 days" in lead and f"At {needs // 2}.00 a day" in lead
