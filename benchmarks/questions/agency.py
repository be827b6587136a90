"""More invented exports, with the headers and naming habits of an agency's platforms."""

from collections.abc import Iterator
from datetime import date
from itertools import product

from benchmarks.questions.delivery import Row, days, funnel


def travel() -> Iterator[Row]:
    """The Trade Desk, 2026-01-05 to 2026-03-11."""
    groups = {
        "FY26_Ski_Prospecting": ["Ski_InMarket", "Ski_Contextual"],
        "FY26_Beach_Prospecting": ["Beach_Families", "Beach_Lookalike"],
        "FY26_Retargeting": ["RT_Cart_7d", "RT_Visitors_30d"],
    }
    sites = ["weather.example", "news.example", "recipes.example", "games.example"]
    for day, campaign, site, device in product(
        days(date(2026, 1, 5), 66), groups, sites, ["PC", "Mobile", "Tablet"]
    ):
        for group in groups[campaign]:
            if group == "Beach_Lookalike" and day < date(2026, 2, 10):
                continue
            shown, clicks, spend, booked = funnel((group, site, device), day, 5000, 0.004, 0.05)
            booked *= site != "games.example"
            yield {
                "Date": day,
                "Campaign": campaign,
                "Ad Group": group,
                "Site": site,
                "Device Type": device,
                "Advertiser Currency Code": "GBP",
                "Bids": shown * (3 + len(site) % 4),
                "Impressions": shown,
                "Clicks": clicks,
                "Advertiser Cost (Adv Currency)": spend,
                "Data Cost (Adv Currency)": round(spend * 0.01 * (len(group) % 9), 2),
                "Conversions": booked,
                "Conversion value": round(booked * (180 + 11 * len(group)), 2),
            }


def insurer() -> Iterator[Row]:
    """Microsoft Advertising keywords, 2025-09-01 to 2025-10-23."""
    keywords = {
        "Auto - Brand": ["safeco auto", "safeco login"],
        "Auto - Generic": ["car insurance quote", "cheap car insurance", "sr22 insurance"],
        "Home - Generic": ["home insurance", "flood cover"],
        "Pet - Competitor": ["petplan alternative", "dog insurance"],
    }
    for day, campaign, device, match in product(
        days(date(2025, 9, 1), 53), keywords, ["Computer", "Smartphone"], ["Exact", "Broad"]
    ):
        for keyword in keywords[campaign]:
            if keyword == "sr22 insurance" and day > date(2025, 10, 12):
                continue
            shown, clicks, spend, quotes = funnel((keyword, device, match), day, 900, 0.04, 0.06)
            yield {
                "TimePeriod": day,
                "CampaignName": campaign,
                "Keyword": keyword,
                "BidMatchType": match,
                "DeviceType": device,
                "CurrencyCode": "USD",
                "Impressions": shown,
                "Clicks": clicks,
                "Spend": round(spend * 6, 2),
                "Conversions": quotes * (keyword != "flood cover"),
                "Phone calls": clicks // 17,
            }


def fashion() -> Iterator[Row]:
    """TikTok, 2025-11-03 to 2025-12-07."""
    ads = ["UGC_Haul_15s", "UGC_Unboxing_30s", "Studio_Lookbook_15s", "Spark_Creator_GRWM", "Carousel_Gifts"]
    for day, campaign, ad, country, age in product(
        days(date(2025, 11, 3), 35),
        ["Black Friday", "Evergreen"],
        ads,
        ["Germany", "France", "Spain"],
        ["18-24", "25-34", "35-44"],
    ):
        if campaign == "Black Friday" and not date(2025, 11, 17) <= day <= date(2025, 12, 1):
            continue
        shown, clicks, spend, sold = funnel((campaign, ad, country, age), day, 3000, 0.011, 0.04)
        yield {
            "By Day": day,
            "Campaign name": campaign,
            "Ad name": ad,
            "Country": country,
            "Age": age,
            "Currency": "EUR",
            "Cost": spend,
            "Impressions": shown,
            "Clicks (destination)": clicks,
            "Paid likes": shown // (40 + 5 * len(ad)),
            "Paid follows": clicks // 9,
            "Adds to cart": sold * 3 + clicks // 20,
            "Purchases": sold,
            "Purchase value": round(sold * (40 + len(ad) + len(country)), 2),
        }


def software() -> Iterator[Row]:
    """Lead generation for a business, 2026-04-06 to 2026-06-04."""
    campaigns = ["EMEA | Webinar | Q2", "EMEA | Whitepaper | Q2", "NA | Webinar | Q2", "NA | Free Trial | Q2"]
    for day, campaign, seniority, layout in product(
        days(date(2026, 4, 6), 60),
        campaigns,
        ["Manager", "Director", "VP"],
        ["Single Image", "Document", "Video"],
    ):
        shown, clicks, spend, leads = funnel((campaign, seniority, layout), day, 1500, 0.012, 0.09)
        yield {
            "Date": day,
            "Campaign Name": campaign,
            "Job Seniority": seniority,
            "Ad Format": layout,
            "Currency": "USD",
            "Total Spent": round(spend * 4, 2),
            "Impressions": shown,
            "Clicks": clicks,
            "Reactions": shown // (150 + 9 * len(layout)),
            "Lead Forms Opened": leads * 2 + clicks // 8,
            "Leads": leads,
        }


def grocer() -> Iterator[Row]:
    """DV360, 2026-07-01 to 2026-07-21, of flights that end on the 31st."""
    budgets = {"Fresh Produce": 42_000, "Bakery": 30_000, "Home Delivery": 26_000, "Loyalty App": 51_000}
    for day, order, tactic, exchange in product(
        days(date(2026, 7, 1), 21),
        budgets,
        ["Contextual", "Geofence", "CRM Match"],
        ["Magnite", "PubMatic", "OpenX"],
    ):
        shown, clicks, spend, sold = funnel((order, tactic, exchange), day, 6000, 0.003, 0.3)
        yield {
            "Date": day,
            "Insertion Order": order,
            "Line Item": f"{order} - {tactic}",
            "Exchange": exchange,
            "Advertiser Currency": "AUD",
            "Budget Segment Budget": budgets[order],
            "Budget Segment Start Date": date(2026, 7, 1),
            "Budget Segment End Date": date(2026, 7, 31),
            "Impressions": shown,
            "Active View: Measurable Impressions": round(shown * 0.9),
            "Active View: Viewable Impressions": round(
                shown * (0.4 + 0.03 * len(exchange) + 0.005 * len(tactic))
            ),
            "Clicks": clicks,
            "Total Conversions": sold,
            "Revenue (Adv Currency)": spend,
        }


def charity() -> Iterator[Row]:
    """Meta, 2026-09-14 to 2026-10-28, with daily budgets."""
    budgets = {"Autumn Appeal": 900, "Monthly Giving": 700, "Legacy Awareness": 500}
    for day, campaign, audience, placement, gender in product(
        days(date(2026, 9, 14), 45),
        budgets,
        ["Past Donors", "Lookalike 2%", "Broad"],
        ["Feed", "Reels", "Stories"],
        ["female", "male"],
    ):
        shown, clicks, spend, gifts = funnel((campaign, audience, placement, gender), day, 2000, 0.01, 0.07)
        yield {
            "Day": day,
            "Campaign name": campaign,
            "Ad set name": audience,
            "Placement": placement,
            "Gender": gender,
            "Daily budget": budgets[campaign],
            "Amount spent (CAD)": spend,
            "Impressions": shown,
            "Link clicks": clicks,
            "Landing page views": round(clicks * (0.5 + 0.04 * len(placement))),
            "Post comments": clicks // 11,
            "Conversions": gifts,
            "Conversion value": gifts * (20 + 2 * len(audience)),
        }


def dealer() -> Iterator[Row]:
    """Google Ads for car showrooms, 2025-01-13 to 2025-03-19."""
    campaigns = ["Used Cars", "New EV", "Servicing", "Finance Offers"]
    for day, campaign, city, network in product(
        days(date(2025, 1, 13), 66),
        campaigns,
        ["Leeds", "Bristol", "Glasgow", "Cardiff"],
        ["Search", "Display"],
    ):
        if campaign == "New EV" and day < date(2025, 2, 3):
            continue
        rate = 0.05 if network == "Search" else 0.006
        shown, clicks, spend, enquiries = funnel((campaign, city, network), day, 2500, rate, 0.05)
        yield {
            "Day": day,
            "Campaign": campaign,
            "City": city,
            "Network": network,
            "Currency code": "GBP",
            "Cost": spend,
            "Impr.": shown,
            "Clicks": clicks,
            "Conversions": enquiries,
            "Test drives": enquiries // 3 * (campaign != "Servicing"),
        }


def meal_kits() -> Iterator[Row]:
    """Reddit, 2026-02-02 to 2026-04-14."""
    for day, campaign, community, ad in product(
        days(date(2026, 2, 2), 72),
        ["Acquisition US", "Acquisition UK", "Winback US"],
        ["cooking", "fitness", "frugal", "parenting"],
        ["Meme v1", "Meme v2", "Testimonial", "Discount 40off"],
    ):
        if ad == "Meme v2" and day < date(2026, 3, 9):
            continue
        shown, clicks, spend, signups = funnel((campaign, community, ad), day, 2500, 0.008, 0.1)
        yield {
            "Date": day,
            "Campaign Name": campaign,
            "Community": community,
            "Ad Name": ad,
            "Amount Spent (USD)": spend,
            "Impressions": shown,
            "Clicks": clicks,
            "Upvotes": shown // (90 + 7 * len(ad)),
            "Sign Ups": signups * 2 + clicks // 15,
            "Purchases": signups,
            "Purchase value": signups * (25 + len(community)),
        }


EXPORTS = (travel, insurer, fashion, software, grocer, charity, dealer, meal_kits)
