"""Reports give a country by its name or by its code, and a question may use the other."""

import re
from collections.abc import Iterable
from functools import cache

from plait.campaigns.catalogue.values import squash

_COUNTRIES = """
US/USA/United States/America/the States, GB/UK/United Kingdom/Britain/Great Britain, CA/Canada, AU/Australia,
NZ/New Zealand, IE/Ireland, DE/Germany, FR/France, ES/Spain, IT/Italy, PT/Portugal, NL/Netherlands/Holland,
BE/Belgium, CH/Switzerland, AT/Austria, SE/Sweden, NO/Norway, DK/Denmark, FI/Finland, PL/Poland, GR/Greece,
CZ/Czechia/Czech Republic, RO/Romania, HU/Hungary, TR/Turkey, IL/Israel, AE/UAE/United Arab Emirates,
SA/KSA/Saudi Arabia, EG/Egypt, ZA/South Africa, NG/Nigeria, KE/Kenya, IN/India, PK/Pakistan, CN/China, JP/Japan,
KR/South Korea/Korea, TW/Taiwan, HK/Hong Kong, SG/Singapore, MY/Malaysia, ID/Indonesia, TH/Thailand, VN/Vietnam,
PH/Philippines, MX/Mexico, BR/Brazil, AR/Argentina, CL/Chile, CO/Colombia, PE/Peru
"""


@cache
def _spellings() -> dict[str, list[str]]:
    countries = [line.strip().split("/") for line in _COUNTRIES.split(",")]
    return {squash(name): names for names in countries for name in names}


def same_country(phrase: str, values: Iterable[str], in_names: bool) -> list[str]:
    """Those of `values` that are the country of `phrase`, or with `in_names`, that hold its code in capitals."""
    names = _spellings().get(squash(phrase), [])
    is_a_word = (
        len(phrase) == 2 and not phrase.isupper() and phrase.lower() != "uk"
    )  # As "in", "it" and "us" are.
    if not names or is_a_word:
        return []
    if not in_names:
        return [value for value in values if value.casefold() in map(str.casefold, names)]
    code = re.compile(rf"(?<![^\W_])(?:{'|'.join(names)})(?![^\W_])")
    return [value for value in values if code.search(value)]
