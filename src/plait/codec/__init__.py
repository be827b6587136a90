"""Values to trees of plain data and back, exactly.

A tree is made of None, bool, int, float, str, bytes, lists, and dicts with string keys, and is
stored as msgpack. Any other value becomes a dict whose "$" key names its kind. Stored bytes never
choose what to import or call: see `plait.codec.lookup`.
"""

from plait.codec.forms import TAG
from plait.codec.limits import MAX_BYTES, MAX_DEPTH
from plait.codec.lookup import register_type
from plait.codec.trees import Tree, decode, encode, pack, unpack

__all__ = ["MAX_BYTES", "MAX_DEPTH", "TAG", "Tree", "decode", "encode", "pack", "register_type", "unpack"]
