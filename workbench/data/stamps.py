"""Dates and times written as text."""

import pandas as pd


def parse_stamps(text: pd.Series, name: str, dayfirst: bool | None = None) -> pd.Series | None:
    """Give text as time stamps, or None if it holds something else."""
    stamps = pd.to_datetime(text, format="ISO8601", errors="coerce")
    return stamps if stamps.notna().any() else None
