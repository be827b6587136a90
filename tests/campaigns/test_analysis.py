import math
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from plait.campaigns.analysis.anomalies import find_anomalies
from plait.campaigns.analysis.comparison import Item, compare
from plait.campaigns.analysis.drivers import funnel, mix_and_rate
from plait.campaigns.analysis.fatigue import find_trends, fit_trend
from plait.campaigns.analysis.metrics import METRICS, add_up, with_ratios
from plait.campaigns.analysis.noise import Noise, level, swings_of
from plait.campaigns.analysis.shifts import Periods, find_shifts
from plait.campaigns.analysis.significance import critical_t, discovery_threshold, two_sided_p


def test_a_metric_is_a_ratio_of_sums():
    sums = add_up([{"clicks": 1, "impressions": 10}, {"clicks": 10, "impressions": 1000}])
    assert with_ratios(sums)["ctr"] == pytest.approx(11 / 1010)


def test_a_zero_denominator_is_undefined_and_a_missing_column_is_absent():
    ratios = with_ratios(add_up([{"spend": 5.0, "conversions": 0, "clicks": None}]))
    assert ratios["cpa"] is None
    assert "cpc" not in ratios


@pytest.mark.parametrize(
    ("t", "freedom"), [(12.706, 1), (4.303, 2), (2.571, 5), (2.228, 10), (2.052, 27), (1.96, None)]
)
def test_t_matches_the_printed_tables(t, freedom):
    assert two_sided_p(t, freedom) == pytest.approx(0.05, abs=1e-4)
    if freedom != 1:
        assert critical_t(freedom) == pytest.approx(t, rel=0.01)


def test_benjamini_hochberg_steps_up():
    assert discovery_threshold([0.008, 0.009, 0.012, 0.9], "fatigue") == 0.012
    assert discovery_threshold([0.008, 0.4, 0.5, 0.9], "fatigue") < 0


def test_dispersion_is_pearsons():
    assert swings_of([(10, 1000), (30, 1000), (20, 1000)]).dispersion == pytest.approx(5)
    assert swings_of([(10, 1000)]) is None


def test_one_weak_item_does_not_make_the_ordinary_ones_stand_out():
    tests = compare([Item({"a": (clicks, 100_000)}) for clicks in (1000, 1000, 1000, 400)])
    assert [test.stands_out for test in tests] == [False, False, False, True]


def test_items_are_compared_inside_their_groups():
    mostly_cheap = Item({"cheap": (900, 900), "dear": (10, 100)})
    mostly_dear = Item({"cheap": (100, 100), "dear": (90, 900)})
    assert [test.lift for test in compare([mostly_cheap, mostly_dear])] == pytest.approx([1, 1])


def test_too_few_expected_events_are_not_tested_but_none_where_many_were_due_is():
    small, silent, _ = compare(
        [Item({"a": (0, 100)}), Item({"a": (0, 10_000)}), Item({"a": (1000, 100_000)})]
    )
    assert small.p_value is None
    assert silent.p_value < 1e-9


def swinging(chance, carry, days=42):
    swing = chance.gauss(0, 0.3)
    for _ in range(days):
        swing = carry * swing + chance.gauss(0, 0.3 * math.sqrt(1 - carry**2))
        yield 200 * math.exp(swing), 10_000


@pytest.mark.parametrize(("carry", "days_that_count_as_one"), [(0, 1), (0.5, 3), (0.8, 9)])
def test_how_long_swings_last_is_learned_from_all_the_items(carry, days_that_count_as_one):
    chance = random.Random(1)
    series = [swings_of(swinging(chance, carry, 56)) for _ in range(30)]
    assert Noise(series).inflation(series[0], level(56)) == pytest.approx(days_that_count_as_one, rel=0.3)


@pytest.mark.parametrize("carry", [0, 0.5, 0.8])
def test_equal_items_on_noisy_days_rarely_get_a_finding(carry):
    chance, accounts = random.Random(1), 0
    for _ in range(100):
        series = [list(swinging(chance, carry)) for _ in range(12)]
        tests = compare(
            [Item({"a": (sum(x for x, _ in days), 420_000)}, dict(enumerate(days))) for days in series]
        )
        bar = discovery_threshold([test.p_value for test in tests], "audiences")
        found = any(test.stands_out and test.p_value <= bar for test in tests)
        trends = find_trends([{n: dict(enumerate(days)) for n, days in enumerate(series)}])[0].values()
        bar = discovery_threshold([trend.p_value for trend in trends], "fatigue")
        found |= any(trend.falls and trend.p_value <= bar for trend in trends)
        shifts = find_shifts([Periods(days[-14:-7], days[-7:], days[:-14]) for days in series])
        found |= discovery_threshold([shift.p_value for shift in shifts], "declines") > 0
        accounts += found
    assert accounts <= 7


def test_a_plain_gap_is_found_in_two_weeks_of_lasting_noise():
    chance = random.Random(1)
    series = [list(swinging(chance, 0.5, 14)) for _ in range(8)]
    series[0] = [(clicks / 5, impressions) for clicks, impressions in series[0]]
    tests = compare(
        [Item({"a": (sum(x for x, _ in days), 140_000)}, dict(enumerate(days))) for days in series]
    )
    bar = discovery_threshold([test.p_value for test in tests], "audiences")
    assert [test.p_value <= bar and test.stands_out for test in tests] == [True] + [False] * 7


def in_a_swinging_market(*items):
    """Each item is its clicks on an ordinary day, and its impressions on each day."""
    chance = random.Random(4)
    market = [2.0 if 10 <= n < 20 else 0.7 for n in range(30)]
    series = [
        {n: (chance.gauss(1, 0.03) * rate * shown(n) * market[n], shown(n)) for n in range(30)}
        for rate, shown in items
    ]
    tests = compare([Item({"a": tuple(map(sum, zip(*days.values(), strict=True)))}, days) for days in series])
    return [test.stands_out and test.p_value < 0.001 for test in tests]


def test_a_swing_of_the_whole_market_does_not_hide_a_gap():
    assert in_a_swinging_market(*[(0.02, lambda n: 10_000)] * 3, (0.016, lambda n: 10_000)) == [False] * 3 + [
        True
    ]


def test_running_mostly_on_the_markets_good_days_is_no_merit():
    lucky = (0.02, lambda n: 30_000 if 10 <= n < 20 else 3000)
    assert not any(in_a_swinging_market(*[(0.02, lambda n: 10_000)] * 3, lucky))


def test_a_trend_recovers_a_known_fall_and_needs_fourteen_days():
    points = [(n, 200 * 0.5 ** (n / 27), 1000) for n in range(28)]
    assert fit_trend(points).change == pytest.approx(-0.5, abs=1e-3)
    assert fit_trend(points[:13]) is None


def test_a_market_wide_fall_is_no_one_creatives_fatigue():
    falling = {n: (200 * 0.5 ** (n / 27), 10_000) for n in range(28)}
    trends, (together,) = find_trends([{"a": falling, "b": falling, "c": falling}])
    assert not any(trend.falls for trend in trends.values())
    assert together.falls


def test_a_weak_weekend_is_normal_and_a_halved_weekday_is_not():
    chance = random.Random(2)
    values = [(400 if n % 7 > 4 else 1000) * chance.lognormvariate(0, 0.05) for n in range(49)]
    assert find_anomalies(values, 28) == []
    values[44] /= 2
    assert [anomaly.index for anomaly in find_anomalies(values, 28)] == [44]


def test_small_counts_are_not_anomalies():
    values = [4.0] * 41 + [1.0]
    assert find_anomalies(values, 28, counts=values) == []


rows = st.dictionaries(
    st.sampled_from("abcd"),
    st.fixed_dictionaries(
        {"spend": st.integers(0, 1000), "conversions": st.integers(0, 50), "clicks": st.integers(0, 500)}
    ),
)


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.sampled_from(["cpa", "cvr"]), rows, rows)
def test_mix_and_rate_add_up_to_the_move(key, before, after):
    metric = METRICS[key]
    old, new = (metric.of(add_up(side.values())) for side in (before, after))
    drivers = mix_and_rate(metric, before, after)
    assert drivers or not (old and new)
    if drivers:
        assert sum(driver.mix + driver.rate for driver in drivers) == pytest.approx(new - old, abs=1e-6)


def test_a_shift_of_spend_is_all_mix():
    before = {"cheap": {"spend": 800, "conversions": 80}, "dear": {"spend": 200, "conversions": 5}}
    after = {"cheap": {"spend": 200, "conversions": 20}, "dear": {"spend": 800, "conversions": 20}}
    assert [driver.rate for driver in mix_and_rate(METRICS["cpa"], before, after)] == pytest.approx([0, 0])


def test_funnel_stages_add_up_to_the_move_in_cpa():
    before = {"spend": 100, "impressions": 10_000, "clicks": 100, "conversions": 10}
    after = {"spend": 150, "impressions": 12_000, "clicks": 90, "conversions": 6}
    assert sum(funnel(METRICS["cpa"], before, after).values()) == pytest.approx(math.log(25 / 10))
