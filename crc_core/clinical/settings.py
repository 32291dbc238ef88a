"""Where the patients come from, which decides how common cancer is among them."""

from dataclasses import dataclass

from crc_core.notes import InputError, Question


@dataclass(frozen=True)
class Setting:
    """`symptomatic` is None where the setting does not say whether its patients have symptoms."""

    key: str
    label: str
    prevalence: float
    symptomatic: bool | None = None

    def __str__(self) -> str:
        return f"{self.label} (prevalence {100 * self.prevalence:.3g} %)"


SETTINGS = {
    setting.key: setting
    for setting in (
        # Between 0.4 % (PMC10835514) and 0.86 % (doi:10.2147/CLEP.S136565).
        Setting("screening", "Screening, no symptoms", 0.005, symptomatic=False),
        # doi:10.1186/s12916-025-04339-w
        Setting("primary-care", "Primary care, with symptoms", 0.013, symptomatic=True),
        # doi:10.1136/gutjnl-2020-321956
        Setting("referred", "Referred to hospital", 0.033, symptomatic=True),
    )
}
COHORT = "cohort"


def resolve_setting(setting: str | float | None, cohort_prevalence: float, is_cancer: bool = True) -> Setting:
    """From a setting's key, "cohort", or a prevalence as a fraction or a percentage.

    >>> resolve_setting("2.5%", 0.3).prevalence
    0.025
    """
    choices = [*SETTINGS, COHORT] if is_cancer else [COHORT]
    option = f"--setting with {', '.join(choices)} or a prevalence such as 0.02"
    if setting is None:
        text = "A risk depends on how common the outcome is among these patients. What is their setting?"
        raise Question(text, "setting", option, choices)
    key = str(setting).strip().lower()
    if key == COHORT:
        return Setting(COHORT, "As in the training data", cohort_prevalence)
    if key in SETTINGS:
        if not is_cancer:
            text = f'The setting "{key}" says how common cancer is, but this model predicts something else.'
            raise Question(text, "setting", option, choices)
        return SETTINGS[key]
    if not key[:1].isdigit() and not key.startswith((".", "-")):
        raise Question(f'There is no setting "{setting}".', "setting", option, choices)
    return Setting(key, "Own prevalence", fraction(setting, "prevalence"))


def fraction(value: str | float, what: str) -> float:
    """A share strictly between 0 and 1, given as 0.03 or as 3%."""
    text = str(value).strip()
    try:
        number = float(text.removesuffix("%").replace(",", ".")) / (100 if text.endswith("%") else 1)
    except ValueError:
        number = 0.0
    if not 0 < number < 1:
        raise InputError(f'The {what} must lie between 0 and 1, as in 0.03 or 3%, but it is "{value}".')
    return number
