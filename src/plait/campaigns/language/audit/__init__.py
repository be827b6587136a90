"""A second look at each ask, once it has been made into steps.

A rule can take a word out of the sentence and fail to put its meaning in the plan, or put another sense of it there.
No word is then left over, so nothing would be asked back. The checks here know nothing of the rules. They hold the
words as they were typed against the finished steps, and they only ever refuse. So a gap in a rule, or in two rules
together, costs a question back and not a wrong figure.
"""

from plait.campaigns.language.audit.built import Built, built_from
from plait.campaigns.language.audit.content import CONTENT_CHECKS
from plait.campaigns.language.audit.forms import FORM_CHECKS
from plait.campaigns.language.audit.senses import SENSE_CHECKS
from plait.campaigns.plan.steps import Unread

__all__ = ["audit", "built_from"]


def audit(built: Built) -> Unread | None:
    """The first thing that the ask says and its steps do not."""
    for check in (*FORM_CHECKS, *CONTENT_CHECKS, *SENSE_CHECKS):
        if unread := check(built):
            return unread
    return None
