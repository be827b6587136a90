"""From a draft to the steps that answer it. Nothing in a draft may be left out of its steps."""

from plait.campaigns.language.building.asked import CannotCombineError
from plait.campaigns.language.building.steps import steps_for

__all__ = ["CannotCombineError", "steps_for"]
