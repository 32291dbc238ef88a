"""What the reader returns for one cell."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Mention:
    """One finding or measurement that a text states.

    Attributes
    ----------
    item
        The name of the finding or measurement, such as ``"rectal_mass"`` or ``"hemoglobin"``.
    value
        1.0 if asserted and 0.0 if denied, or the measured number as written.
    quote
        The clause that states it, in the user's own spelling.
    bound
        ``"<"``, ``"<="``, ``">"`` or ``">="`` for a measurement; ``"trace"`` for a weak stool test.
    unit
        A measurement's unit as written, or ``""``.
    """

    item: str
    value: float
    quote: str
    bound: str = ""
    unit: str = ""


@dataclass(frozen=True)
class TextReading:
    """The findings of one cell, and the clauses that no rule settled.

    Attributes
    ----------
    mentions
        The findings and measurements, asserted or denied.
    concerns
        Clauses with an alarming word that no rule settled.
    unknown
        Other clauses that are not accounted for by known findings or known harmless language.
    """

    mentions: tuple[Mention, ...]
    concerns: tuple[str, ...]
    unknown: tuple[str, ...]
