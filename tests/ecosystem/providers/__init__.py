"""Loopback stand-ins for four provider APIs. Each answers from a script, and with 400 where its provider would.

The rules are written from the providers' side, and share no code or table with Plait.
"""
