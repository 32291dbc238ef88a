"""Risks in words, with no more precision than they have."""

BAND_LABELS = {
    "refer": "Refer",
    "needs-decision": "Needs a decision",
    "borderline": "Borderline",
    "under-threshold": "Under threshold",
}
DISCLAIMER = "CRC Risk supports a clinician's judgement and does not replace it. It is not a medical device."
SYNTHETIC = "Synthetic data: these patients are made up, and the results say nothing about real people."


def percent(risk: float) -> str:
    """Never 0 or 100, which no model can know.

    >>> [percent(risk) for risk in (0.0004, 0.0335, 0.264, 0.999)]
    ['under 0.1 %', '3.4 %', '26 %', 'over 99 %']
    """
    if risk < 0.001:
        return "under 0.1 %"
    if risk > 0.99:
        return "over 99 %"
    return f"{100 * risk:.1f} %" if risk < 0.0995 else f"{100 * risk:.0f} %"


def frequency(risk: float) -> str:
    """As a count of people.

    >>> frequency(0.0335), frequency(0.004)
    ('About 3 in 100 people like this', 'Fewer than 1 in 100 people like this (about 4 in 1,000)')
    """
    if risk < 0.001:
        return "Fewer than 1 in 1,000 people like this"
    if risk < 0.0095:
        return f"Fewer than 1 in 100 people like this (about {1000 * risk:.0f} in 1,000)"
    return (
        "More than 99 in 100 people like this"
        if risk > 0.99
        else f"About {100 * risk:.0f} in 100 people like this"
    )


def with_interval(value: float, low: float, high: float, as_percent: bool = False) -> str:
    """A measured figure and its interval, or a dash if there is none.

    >>> with_interval(0.895, 0.86, 0.923), with_interval(0.9, 0.84, 0.95, as_percent=True)
    ('0.90 (0.86 to 0.92)', '90 % (84 to 95)')
    """
    if value != value:
        return "–"
    if as_percent:
        return f"{100 * value:.0f} % ({100 * low:.0f} to {100 * high:.0f})"
    return f"{value:.2f} ({low:.2f} to {high:.2f})"
