import pytest

from plait.campaigns import Analyst
from plait.campaigns.catalogue import catalogue_of
from plait.campaigns.data import open_workspace
from tests.campaigns.tables import flight, write_table

# Campaign, ad, device and country, then each day's spend, clicks, purchases and their value.
ADS = [
    ("Spring North", "Video 1", "Mobile", "Canada", 100, 200, 10, 300),
    ("Spring North", "Image 8", "Desktop", "Canada", 50, 50, 2, 40),
    ("Spring South", "Image 83", "Mobile", "Mexico", 200, 100, 5, 500),
    ("Summer", "Video 2", "Desktop", "Mexico", lambda n: 10 * n, 40, 0, 0),
]
BUDGETS = {"Spring North": 6000, "Spring South": 5000, "Summer": 4000}


@pytest.fixture(scope="package")
def shop(tmp_path_factory):
    """Twenty days, from Sunday 1 June 2025 to Friday the 20th, of flights that end on the 30th."""
    home = tmp_path_factory.mktemp("shop")
    rows = [
        row
        for campaign, ad, device, country, spend, clicks, purchases, value in ADS
        for row in flight(
            campaign,
            20,
            spend,
            BUDGETS[campaign],
            **{"Ad name": ad, "Device": device, "Country": country, "Currency": "USD", "Impressions": 10_000},
            **{
                "Clicks": clicks,
                "Purchases": purchases,
                "Conversion value": value,
                "Adds to cart": 4 * purchases,
            },
        )
    ]
    workspace = open_workspace(home)
    workspace.import_files([write_table(home / "shop.csv", rows)])
    return workspace


@pytest.fixture
def catalogue(shop):
    return catalogue_of(shop)


@pytest.fixture
def ask(shop):
    """Asks each question in one conversation, and gives the last state."""
    analyst = Analyst(shop)

    def ask(*questions, **options):
        session = None
        for question in questions:
            state = analyst.ask(question, session_id=session, **options)
            session = state["session_id"]
        return state

    return ask


@pytest.fixture
def lead(ask):
    """The line after the reading, which must hold the figure asked for."""
    return lambda *questions, **options: ask(*questions, **options)["final_response"].splitlines()[1]
