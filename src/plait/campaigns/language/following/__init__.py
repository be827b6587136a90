"""Follow-ups. The last plan is turned back into a draft, and the new ask edits it."""

from plait.campaigns.language.following.editing import edited
from plait.campaigns.language.following.fragments import read_fragments
from plait.campaigns.language.following.recalling import draft_of
from plait.campaigns.language.following.recognising import check_reference, is_a_follow_up, refers_back

__all__ = ["check_reference", "draft_of", "edited", "is_a_follow_up", "read_fragments", "refers_back"]
