"""The networks for recordings. They are research tools: a model with any voice input gives no band."""

from functools import partial
from typing import Any

from crc_core.catalog.algorithm import Algorithm

_SPEECH = "Shashank, Indudhara and Navale 2024"


def _listener(name: str) -> Any:
    from crc_core.estimators.neural import voice

    return voice.Listener(getattr(voice, name)())


ENTRIES = tuple(
    Algorithm(key, label, partial(_listener, name), _SPEECH, needs_recordings=True)
    for key, label, name in (
        ("voice_cnn", "Voice, convolutional network", "WindowCNN"),
        ("voice_rnn", "Voice, recurrent network", "WindowRNN"),
    )
)
