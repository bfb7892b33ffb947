"""A length of time, as people say it."""

# A limit in office.yaml can be any number, even one too large to count in seconds.
_MOST_HOURS = 1e9


def in_words(hours: float) -> str:
    """To the nearest second: "20 minutes", "1 hour 30 minutes", "7 days"."""
    if hours > _MOST_HOURS:
        return f"{hours:g} hours"
    minutes, seconds = divmod(round(hours * 3600), 60)
    whole, minutes = divmod(minutes, 60)
    # People say "36 hours", and "3 days".
    days, whole = divmod(whole, 24) if whole >= 48 else (0, whole)
    parts = {"day": days, "hour": whole, "minute": minutes, "second": seconds}
    said = [f"{count:,} {unit}{'s' * (count != 1)}" for unit, count in parts.items() if count]
    return " ".join(said) or "less than a second"
