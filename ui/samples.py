"""The sample sheets, each with its setting."""

from dataclasses import dataclass
from datetime import date
from pathlib import Path

from ui.dataset import TriageTiming
from ui.state import Session

_SAMPLE_DIRECTORY = Path(__file__).resolve().parent.parent / "sample_data"


@dataclass(frozen=True)
class Sample:
    """`as_of` is set where the files have fixed dates."""

    button: str
    description: str
    file_names: tuple[str, ...]
    setting: str
    as_of: date | None = None

    def load(self, session: Session) -> None:
        if session.load_files([(name, (_SAMPLE_DIRECTORY / name).read_bytes()) for name in self.file_names]):
            assert session.dataset is not None
            session.dataset.settings[True] = self.setting
            session.dataset.timing = TriageTiming(self.as_of)


SAMPLES = (
    Sample(
        "Try the sample referrals",
        "40 made-up patients in a referral list and its laboratory extract",
        ("synthetic_referrals.csv", "synthetic_laboratory.csv"),
        "referred",
        date(2026, 12, 31),
    ),
    Sample(
        "Try the sample clinic list",
        "30 made-up patients to triage",
        ("synthetic_clinic_list.csv",),
        "primary-care",
    ),
    Sample(
        "Try the sample cohort",
        "600 made-up exam reports with diagnoses",
        ("synthetic_cohort.csv",),
        "referred",
    ),
)
