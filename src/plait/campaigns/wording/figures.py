"""How the value of a field is written."""

from plait.campaigns.plan.results import Field
from plait.campaigns.voice import Voice


def figure(field: Field, value: float | None, currency: str | None = None) -> str:
    if value is None:
        return "not defined"
    size = abs(value)
    if field.unit == "money":
        text = Voice(currency).money(size, 3 if 0.1 <= size < 1 and round(size, 2) != round(size, 3) else 2)
    elif field.unit == "percent":
        text = f"{size:.3%}" if 0 < size < 0.01 else f"{size:,.2%}"
        text = text.replace("%", " points") if field.signed else text
    elif field.unit == "change":
        text = f"{size:.2%}" if size < 0.1 else f"{size:,.1%}"
    elif field.unit == "ratio":
        text = f"{size:,.3f}" if field.key == "pacing_ratio" or 0 < size < 0.5 else f"{size:,.2f}"
    else:
        text = f"{size:,.2f}".removesuffix(".00")
    if not any(digit in text for digit in "123456789"):
        return text
    return "-" + text if value < 0 else "+" * field.signed + text
