"""Small exports for the page's tests."""


def june(*names, currency="USD"):
    """Half of a flight of 10,000 for each name, at 400 a day and a CPA of 20: a pacing ratio of 1.2."""
    header = "Date,Campaign,Currency,Spend,Impressions,Clicks,Conversions,Budget,Start date,End date\n"
    quoted = [name.replace('"', '""') for name in names or ["Spring"]]
    return header + "".join(
        f'2025-06-{day:02},"{name}",{currency},400,100000,500,20,10000,2025-06-01,2025-06-30\n'
        for name in quoted
        for day in range(1, 16)
    )


UNCLEAR_DATES = "Date,Campaign,Spend\n01/02/2025,Spring,10\n03/07/2025,Spring,20\n"


def daily(first, last, **spend):
    """Days of June for each campaign, at about its `spend` a day. No two days or campaigns are alike."""
    rows = [
        f"2025-06-{day:02},{name},USD,{amount + day},{amount * 100 + day},{amount + 2 * day},{amount // 10}\n"
        for name, amount in spend.items()
        for day in range(first, last + 1)
    ]
    return "Date,Campaign,Currency,Spend,Impressions,Clicks,Conversions\n" + "".join(rows)


def spent(first, last, *amounts):
    """The total of such a file."""
    return sum(amount + day for amount in amounts for day in range(first, last + 1))
