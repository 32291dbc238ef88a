"""What a reader must be told about a model."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ModelCard:
    """`validation` says in plain words how well the model did, and on whom.

    `after_colonoscopy` is set when an input is only known afterwards, and `synthetic` when the training
    patients were made up. `uses_voice` is set when any input comes from a recording.
    """

    name: str
    outcome: str
    validation: str
    is_cancer: bool = True
    after_colonoscopy: bool = False
    synthetic: bool = False
    uses_voice: bool = False

    @property
    def gives_bands(self) -> bool:
        return self.is_cancer and not self.after_colonoscopy and not self.uses_voice

    @property
    def caution(self) -> str:
        """Why the model's figures must not decide a referral, if there is such a reason."""
        cautions = {
            "This model was trained on synthetic patients and says nothing about real ones.": self.synthetic,
            "This model uses findings that are known only after colonoscopy, so it gives no referral band.": (
                self.after_colonoscopy
            ),
            "The outcome is not colorectal cancer, so there is no referral band.": not self.is_cancer,
            "There is no evidence that voice detects colorectal cancer: this model is for research only, and "
            "gives no referral band.": self.uses_voice,
        }
        return " ".join(text for text, applies in cautions.items() if applies)
