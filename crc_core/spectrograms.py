"""One-second log-mel windows, and the text that carries a speaker's windows in one cell of a table."""

import base64

import numpy as np

RATE = 16_000
BANDS, FRAMES = 40, 50
LOWEST_HZ, HIGHEST_HZ = 50.0, 7600.0
# A level is stored in a byte, as decibels under the recording's loudest.
DYNAMIC_RANGE = 80.0
MOST_WINDOWS = 16
_FRAME, _HOP = 512, RATE // FRAMES
_QUIET = 35.0


def band_edges() -> np.ndarray:
    """In hertz, evenly spaced on the mel scale. Band i peaks at edge i + 1."""
    return np.geomspace(700 + LOWEST_HZ, 700 + HIGHEST_HZ, BANDS + 2) - 700


def frames(sound: np.ndarray, length: int, hop: int) -> np.ndarray:
    return np.lib.stride_tricks.sliding_window_view(sound, length)[::hop]


def windows(sound: np.ndarray) -> np.ndarray:
    """Windows × bands × frames, as bytes. Loudness plays no part, and mostly silent windows are dropped."""
    pieces = frames(np.pad(sound, (_FRAME - _HOP) // 2), _FRAME, _HOP) * np.hanning(_FRAME)
    hertz, edges = np.fft.rfftfreq(_FRAME, 1 / RATE), band_edges()
    triangles = np.array([np.interp(hertz, edges[band : band + 3], [0, 1, 0]) for band in range(BANDS)])
    levels = 10 * np.log10(np.abs(np.fft.rfft(pieces)) ** 2 @ triangles.T + 1e-20)
    levels -= levels.max()
    sounding = np.flatnonzero(levels.max(axis=1) > -_QUIET)
    levels = levels[sounding[0] : sounding[-1] + 1]
    # The last window is moved back to end with the sound, and a shorter sound is repeated.
    count = max(1, round(len(levels) / FRAMES))
    starts = np.minimum(np.arange(count) * FRAMES, max(len(levels) - FRAMES, 0))
    cut = levels[(starts[:, None] + np.arange(FRAMES)) % len(levels)]
    filled = (cut.max(axis=2) > -_QUIET).mean(axis=1)
    cut = cut[filled >= min(0.5, filled.max())]
    return spread_over(((1 + cut / DYNAMIC_RANGE).clip(0) * 255).round().astype(np.uint8).transpose(0, 2, 1))


def spread_over(stack: np.ndarray) -> np.ndarray:
    """At most MOST_WINDOWS, evenly spaced, so that one long talker does not outweigh the rest."""
    return stack[np.linspace(0, len(stack) - 1, min(len(stack), MOST_WINDOWS)).round().astype(int)]


def encode(stack: np.ndarray) -> str:
    return base64.b64encode(stack.tobytes()).decode("ascii")


def decode(text: str) -> np.ndarray:
    return np.frombuffer(base64.b64decode(text), np.uint8).reshape(-1, BANDS, FRAMES)


def made_up(rng: np.random.Generator) -> str:
    """A window of noise, for checking that a saved model still gives the same scores."""
    return encode(rng.integers(64, 192, (1, BANDS, FRAMES), dtype=np.uint8))
