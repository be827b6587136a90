"""Sending alerts through Apprise, to each destination once."""

import hashlib
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from plait.campaigns.alerts.model import Alert
from plait.campaigns.voice import one_line, plural
from plait.errors import PlaitError
from plait.extras import require_extra

DESTINATIONS_FILE = "notify.txt"
_LONGEST_MESSAGE = 1500
"""Under the limits of the common chat services."""
_WORD_JOINER = "\u2060"


def destinations_in(home: Path) -> list[str]:
    """The Apprise URLs in `notify.txt`: one a line, and # begins a comment."""
    path = home / DESTINATIONS_FILE
    try:
        lines = path.read_text(encoding="utf-8-sig").splitlines() if path.exists() else []
    except (OSError, UnicodeDecodeError) as error:
        raise PlaitError(
            f"Cannot read {path} ({error}). It must be UTF-8 text, with one URL on each line."
        ) from None
    return [url for line in lines if (url := line.strip()) and not url.startswith("#")]


class Destination:
    def __init__(self, url: str, number: int) -> None:
        require_extra("campaigns", "apprise")
        import apprise

        # The URL holds a password or a token, so no message shows more than its scheme.
        scheme = re.match(r"\w{1,20}://", url)
        self.label = f"Destination {number}" + (f" ({scheme[0]}...)" if scheme else "")
        self.key = hashlib.sha256(url.encode(errors="replace")).hexdigest()[:16]
        self._service = apprise.Apprise(asset=apprise.AppriseAsset(image_url_mask="", image_url_logo=""))
        if not self._service.add([url]):
            raise PlaitError(
                f"{self.label} is not a URL that Apprise knows, such as slack://... or mailto://..."
            )

    def send(self, alerts: Sequence[Alert]) -> list[Alert]:
        """`alerts`, each marked if this destination now has it. It stops at the first failure."""
        sent: set[str] = set()
        for batch in _batches([alert for alert in alerts if self.key not in alert.sent_to]):
            title = f"Plait: {plural(len(batch), 'alert')}"
            body = "\n\n".join(map(_in_words, batch))
            if not self._service.notify(body, title, notify_type="warning", body_format="text"):
                break
            sent |= {alert.id for alert in batch}
        return [
            replace(each, sent_to=(*each.sent_to, self.key)) if each.id in sent else each for each in alerts
        ]


def _in_words(alert: Alert) -> str:
    text = one_line(f"{alert.heading}: {alert.message}")
    # Names come from files, and a chat service would act on "@everyone" or "<!channel>".
    return re.sub(r"@(?=\w)|<(?=[!@#]|\w+:)", lambda sign: sign[0] + _WORD_JOINER, text)[:_LONGEST_MESSAGE]


def _batches(alerts: Sequence[Alert]) -> Iterator[list[Alert]]:
    batch: list[Alert] = []
    for alert in alerts:
        if batch and sum(len(_in_words(each)) + 2 for each in (*batch, alert)) > _LONGEST_MESSAGE:
            yield batch
            batch = []
        batch.append(alert)
    if batch:
        yield batch
