"""Traders' questions with known answers, to score the analyst on."""
