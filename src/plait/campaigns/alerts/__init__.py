"""Alerts: what is wrong now, which of it is news, and telling the user once."""

from plait.campaigns.alerts.log import AlertLog
from plait.campaigns.alerts.model import Alert, HeldFile

__all__ = ["Alert", "AlertLog", "HeldFile"]
