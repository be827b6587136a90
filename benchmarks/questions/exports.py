"""Invented exports, in the layouts of several platforms. The seed is fixed, so they never change."""

import csv
import random
from collections.abc import Iterable, Iterator
from datetime import date
from itertools import product
from pathlib import Path

from benchmarks.questions import agency
from benchmarks.questions.delivery import Row, days, funnel


def _search() -> Iterator[Row]:
    campaigns = {
        "Brand - Core": ("Search", ["Own Name", "Misspellings"]),
        "Generic - Tents": ("Search", ["Family Tents", "Hiking Tents"]),
        "Generic - Stoves": ("Search", ["Gas Stoves", "Wood Stoves"]),
        "Competitor Terms": ("Search", ["Rival Names"]),
        "Catalogue UK": ("Shopping", ["All Products"]),
        "Winter Clearance": ("Display", ["Past Buyers", "Cold Prospects"]),
    }
    for day, (campaign, (kind, groups)) in product(days(date(2025, 1, 6), 93), campaigns.items()):
        for group, device in product(groups, ["Mobile phones", "Computers", "Tablets"]):
            if campaign == "Winter Clearance" and day > date(2025, 2, 20):
                continue
            rate = 0 if group == "Cold Prospects" else 0.05
            shown, clicks, spend, sold = funnel((group, device), day, 1500, 0.04, rate)
            yield {
                "Day": day,
                "Campaign": campaign,
                "Campaign type": kind,
                "Ad group": group,
                "Device": device,
                "Currency code": "GBP",
                "Impr.": shown,
                "Clicks": clicks,
                "Cost": spend,
                "Conversions": sold,
                "Conv. value": round(sold * random.Random(group).uniform(15, 60), 2),
                "Phone calls": clicks // 25,
            }


def _social() -> Iterator[Row]:
    ads = ["UGC Unboxing 15s", "UGC Review 30s", "Static Offer A", "Static Offer B", "Carousel Bestsellers"]
    ad_sets = {
        "Lookalike 1%": "Prospecting DE",
        "Broad": "Prospecting DE",
        "Cart Abandoners": "Retargeting DE",
    }
    people = product(
        ["18-24", "25-34", "35-44", "45-54", "55+"], ["female", "male"], ["facebook", "instagram"]
    )
    for day, ad_set, ad, (age, gender, network) in product(
        days(date(2025, 9, 1), 24), ad_sets, ads, list(people)
    ):
        shown, clicks, spend, sold = funnel((ad_set, ad, age, gender, network), day, 500, 0.02, 0.04)
        yield {
            "Day": day,
            "Campaign name": ad_sets[ad_set],
            "Ad set name": ad_set,
            "Ad name": ad,
            "Age": age,
            "Gender": gender,
            "Platform": network,
            "Amount spent (EUR)": spend,
            "Impressions": shown,
            "Link clicks": clicks,
            "Landing page views": clicks * 3 // 4,
            "Adds to cart": clicks // 6 + sold,
            "Purchases": sold,
            "Purchases conversion value": round(sold * (30 + len(ad) * 1.7), 2),
        }


def _programmatic() -> Iterator[Row]:
    orders = {"NYC": (52_000, 17), "CHI": (30_000, 19), "LAX": (61_000, 20), "MIA": (24_000, 16)}
    tactics = ["Contextual_Display", "Retargeting_Display", "InMarket_Video", "PMP_CTV"]
    for day, (city, (budget, goal)) in product(days(date(2025, 10, 1), 21), orders.items()):
        for tactic, exchange in product(tactics, ["OpenX", "Magnite", "PubMatic"]):
            shown, clicks, spend, sold = funnel((city, tactic, exchange), day, 5500, 0.004, 0.06)
            order = f"US_Northwind_Autumn25_{city}_Adults_Awareness_Programmatic"
            yield {
                "Date": f"{day:%Y/%m/%d}",
                "Insertion Order": order,
                "Line Item": f"{order}_{tactic}",
                "Exchange": exchange,
                "Advertiser Currency": "USD",
                "Budget Segment Budget": budget,
                "Budget Segment Start Date": "2025/10/01",
                "Budget Segment End Date": "2025/10/31",
                "IO Goal Type": "CPM",
                "IO Goal Value": goal,
                "Impressions": shown,
                "Clicks": clicks,
                "Revenue (Adv Currency)": spend,
                "Total Conversions": sold,
            }


def _leads() -> Iterator[Row]:
    countries, lines = ["Canada", "Ireland", "New Zealand", "Singapore"], ["Payroll", "Invoicing", "Expenses"]
    for day, country, line in product(days(date(2024, 11, 18), 70), countries, lines):
        for offer in ("Webinar", "Free Trial", "Whitepaper"):
            shown, clicks, spend, leads = funnel((country, line, offer), day, 2500, 0.01, 0.1)
            yield {
                "Date": day,
                "Campaign": f"{line} {offer}",
                "Country": country,
                "Product line": line,
                "Spend": spend,
                "Impressions": shown,
                "Clicks": clicks,
                "Leads": leads,
                "Demos booked": leads // 3,
            }


def _retail() -> Iterator[Row]:
    """Its names are made of words that a question could also mean."""
    campaigns = {
        "Back to School": ("Paid Social", 17_000),
        "Summer Sale": ("Paid Social", 21_000),
        "Always On": ("Paid Search", 26_000),
        "New Customers": ("Paid Search", 14_000),
        "Top of Funnel": ("Online Video", 30_000),
        "Best Sellers": ("Affiliates", 19_000),
        "July Clearance": ("Display", 12_000),
    }
    for day, (campaign, (channel, budget)) in product(days(date(2025, 7, 1), 50), campaigns.items()):
        for region in ("North", "South", "North East", "West"):
            shown, clicks, spend, sold = funnel((campaign, region), day, 4000, 0.015, 0.05)
            yield {
                "Date": day,
                "Campaign": campaign,
                "Channel": channel,
                "Region": region,
                "Currency": "USD",
                "Budget": budget,
                "Start date": "2025-07-01",
                "End date": "2025-08-31",
                "Spend": spend,
                "Impressions": shown,
                "Clicks": clicks,
                "Orders": sold,
                "Sales": round(sold * (25 + 3 * len(campaign)), 2),
                "Store visits": clicks // 9,
                "Returns": sold // 4,
            }


def _apps() -> Iterator[Row]:
    places = product(["iOS", "Android"], ["US", "GB", "DE", "BR"])
    for day, (system, country), ad in product(
        days(date(2026, 1, 12), 35),
        list(places),
        ["Playable 01", "Playable 02", "Gameplay 15s", "Meme Static"],
    ):
        shown, clicks, spend, installs = funnel((system, country, ad), day, 9000, 0.02, 0.25)
        yield {
            "Date": day,
            "Campaign name": f"UA_{country}_{system}_{'tROAS' if country in ('US', 'GB') else 'tCPI'}",
            "Ad name": ad,
            "OS": system,
            "Country": country,
            "Cost (USD)": spend,
            "Impressions": shown,
            "Clicks": clicks,
            "Installs": installs,
            "Registrations": installs * 2 // 3,
            "Trials started": installs // 5,
            "Subscriptions": installs // 17,
        }


def _video() -> Iterator[Row]:
    sites = ["dailyherald.example", "sportswire.example", "recipebox.example", "streamnow.example"]
    for day, site, size, device in product(
        days(date(2025, 5, 5), 28),
        sites,
        ["300x250", "728x90", "640x360"],
        ["Smartphone", "Desktop", "Connected TV"],
    ):
        shown, clicks, spend, sold = funnel((site, size, device), day, 6000, 0.003, 0.08)
        quality = random.Random(site + device).uniform(0.45, 0.9)
        plays = shown * (size == "640x360")
        yield {
            "Date": day,
            "Campaign": "Spring Launch" if day < date(2025, 5, 19) else "Spring Sustain",
            "Site": site,
            "Creative size": size,
            "Device type": device,
            "Currency": "EUR",
            "Media cost": spend,
            "Impressions": shown,
            "Active View: Measurable Impressions": round(shown * 0.94),
            "Active View: Viewable Impressions": round(shown * 0.94 * quality),
            "Clicks": clicks,
            "Video plays": plays,
            "Video completions": round(plays * quality),
            "Total conversions": sold,
        }


def _write(path: Path, rows: Iterable[Row]) -> None:
    rows = list(rows)
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)


def write_exports(folder: Path) -> Path:
    own = (_search, _social, _programmatic, _leads, _retail, _apps, _video)
    for rows in (*own, *agency.EXPORTS):
        _write(folder / f"{rows.__name__.lstrip('_')}.csv", rows())
    return folder
