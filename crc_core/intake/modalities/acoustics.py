"""Measurements of one recording, which is mono at 16 kHz. One that cannot be made is NaN."""

from collections import defaultdict

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.signal import find_peaks, resample_poly

from crc_core.spectrograms import RATE, frames

MEASURES = {
    "pitch": ("Pitch", "Hz"),
    "pitch_spread": ("Pitch variation", "semitones"),
    "intensity": ("Intensity", "dBFS"),
    "intensity_spread": ("Intensity variation", "dB"),
    "voiced_share": ("Voiced share of speech", "%"),
    "harmonicity": ("Harmonics-to-noise ratio", "dB"),
    "jitter": ("Jitter", "%"),
    "shimmer": ("Shimmer", "%"),
    "speech_rate": ("Speech rate", "syllables/s"),
    "articulation_rate": ("Articulation rate", "syllables/s"),
    "pause_rate": ("Pauses", "1/min"),
    "pause_share": ("Time in pauses", "%"),
    "f1": ("First formant", "Hz"),
    "f2": ("Second formant", "Hz"),
    "f3": ("Third formant", "Hz"),
    "f1_spread": ("First formant's range", "Hz"),
    "f2_spread": ("Second formant's range", "Hz"),
    "spectral_centroid": ("Spectral centroid", "Hz"),
    "spectral_spread": ("Spectral spread", "Hz"),
    "spectral_rolloff": ("Spectral roll-off", "Hz"),
    "spectral_flatness": ("Spectral flatness", "dB"),
    "spectral_slope": ("Spectral slope", "dB/kHz"),
}
"""The label and unit of each measure."""

LOWEST_PITCH, HIGHEST_PITCH = 60, 600
SHORTEST_PAUSE = 0.25
_FRAME, _HOP = 3 * RATE // LOWEST_PITCH, RATE // 100
_STEP = _HOP / RATE
# Decibels under the loud parts at which speech ends, and the correlation at which voicing does.
_QUIET, _VOICED = 25.0, 0.45
_CANDIDATES, _OCTAVE_COST, _JUMP_COST = 8, 0.03, 0.35
_FINER = 4
_FORMANT_RATE, _POLES = 10_000, 10
_FRAMES_AT_ONCE = 2000


def measure(sound: np.ndarray) -> tuple[dict[str, float], float]:
    """Each of MEASURES, and the seconds from the start of speech to its end."""
    pieces = frames(sound, _FRAME, _HOP)
    blocks = np.array_split(pieces, -(-len(pieces) // _FRAMES_AT_ONCE))
    level, pitch, strength = np.concatenate([_periodicity(block) for block in blocks], axis=1)
    sounding = level > np.quantile(level[level > level.max() - 60], 0.99) - _QUIET
    voiced = sounding & (strength > _VOICED)
    found = {
        "intensity": 10 * np.log10(np.mean(10 ** (level[sounding] / 10))),
        "intensity_spread": level[sounding].std(),
        "voiced_share": 100 * voiced.sum() / sounding.sum(),
        **_spectral_shape(pieces[_sample(sounding)]),
        **_timing(level, sounding, voiced),
    }
    if voiced.sum() >= 5:
        share = strength[voiced].clip(max=1 - 1e-6)
        low, middle, high = np.quantile(pitch[voiced], [0.16, 0.5, 0.84])
        found |= {
            "pitch": middle,
            # Quantiles, since a few frames are always off by an octave.
            "pitch_spread": 6 * np.log2(high / low),
            "harmonicity": np.mean(10 * np.log10(share / (1 - share))),
            **_perturbation(sound, pitch, voiced),
            **_formants(pieces[_sample(voiced)]),
        }
    return {name: float(found.get(name, np.nan)) for name in MEASURES}, found["seconds"]


def _sample(mask: np.ndarray) -> np.ndarray:
    places = np.flatnonzero(mask)
    return places[:: -(-len(places) // _FRAMES_AT_ONCE)]


def _runs(mask: np.ndarray) -> np.ndarray:
    """The start and the end of each stretch of True."""
    return np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2)


def _summit(left: np.ndarray, top: np.ndarray, right: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where a parabola through three neighbours peaks, counted from the middle one, and how high."""
    shift = np.clip((right - left) / np.maximum(2 * (2 * top - left - right), 1e-30), -0.5, 0.5)
    return shift, top + (right - left) * shift / 4


def _periodicity(pieces: np.ndarray) -> np.ndarray:
    """Each frame's level, pitch and correlation at that pitch, by Boersma's (1993) autocorrelation."""
    window = np.hanning(_FRAME)
    shaped = (pieces - pieces.mean(axis=1, keepdims=True)) * window
    shortest, longest = _FINER * RATE // HIGHEST_PITCH, _FINER * RATE // LOWEST_PITCH

    def correlation(x: np.ndarray) -> np.ndarray:
        sums = np.fft.irfft(np.abs(np.fft.rfft(x, 1152)) ** 2, _FINER * 1152)[..., : longest + 2]
        return sums / np.maximum(sums[..., :1], 1e-30)

    curve = correlation(shaped) / correlation(window)
    left, top, right = (curve[:, shortest + step : longest + step] for step in (-1, 0, 1))
    shift, height = _summit(left, top, right)
    lags = np.arange(shortest, longest) + shift
    # A periodic sound also correlates at twice its period, so the shorter is favoured.
    merit = np.where((top >= left) & (top > right), height - _OCTAVE_COST * np.log2(lags), -np.inf)
    best = np.arange(len(pieces))[:, None], np.argpartition(-merit, _CANDIDATES, axis=1)[:, :_CANDIDATES]
    level = 10 * np.log10((shaped**2).sum(axis=1) / (window**2).sum() + 1e-20)
    pitches, heights = _FINER * RATE / lags[best], np.where(np.isfinite(merit[best]), height[best], 0)
    path = np.arange(len(pieces)), _smoothest(np.log2(pitches), heights)
    return np.array([level, pitches[path], heights[path]])


def _smoothest(octaves: np.ndarray, heights: np.ndarray) -> np.ndarray:
    """One candidate in each frame, by Viterbi's algorithm. A jump costs only between voiced frames."""
    merits, voiced = heights + _OCTAVE_COST * octaves, heights.max(axis=1) > _VOICED
    jumps = np.abs(octaves[1:, :, None] - octaves[:-1, None]) * (voiced[1:] & voiced[:-1])[:, None, None]
    total, origins = merits[0], []
    for merit, cost in zip(merits[1:], _JUMP_COST * jumps, strict=True):
        options = total - cost
        origins.append(options.argmax(axis=1))
        total = merit + options.max(axis=1)
    path = [total.argmax()]
    for origin in reversed(origins):
        path.append(origin[path[-1]])
    return np.array(path[::-1])


def _timing(level: np.ndarray, sounding: np.ndarray, voiced: np.ndarray) -> dict[str, float]:
    """A syllable is a voiced peak of intensity between dips of 2 dB (de Jong and Wempe 2009)."""
    spoken = _runs(sounding)
    seconds = (spoken[-1, 1] - spoken[0, 0]) * _STEP
    gaps = (spoken[1:, 0] - spoken[:-1, 1]) * _STEP
    pauses = gaps[gaps >= SHORTEST_PAUSE]
    floor = level[sounding].min() - 3
    contour = np.pad(gaussian_filter1d(level.clip(floor), 1.5), 1, constant_values=floor)
    syllables = voiced[find_peaks(contour, prominence=2, distance=8)[0] - 1].sum()
    return {
        "seconds": seconds,
        "speech_rate": syllables / seconds,
        "articulation_rate": syllables / (seconds - pauses.sum()),
        "pause_rate": 60 * len(pauses) / seconds,
        "pause_share": 100 * pauses.sum() / seconds,
    }


def _perturbation(sound: np.ndarray, pitch: np.ndarray, voiced: np.ndarray) -> dict[str, float]:
    """Local jitter and shimmer: the mean change between neighbouring cycles, over the mean cycle."""
    pairs = defaultdict(list)
    for first, last in _runs(voiced):
        fine = resample_poly(sound[first * _HOP : (last - 1) * _HOP + _FRAME], _FINER, 1)
        periods, heights = _cycles(fine, _FINER * RATE / pitch[first:last])
        # A larger step is a slip of the tracker or a break in the voice, not a perturbation.
        steady = np.abs(np.diff(np.log(periods))) < np.log(1.3)
        for name, series in (("jitter", periods), ("shimmer", heights)):
            pairs[name].append(np.array([series[:-1], series[1:]])[:, steady])
    joined = {name: np.concatenate(parts, axis=1) for name, parts in pairs.items()}
    return {
        name: 100 * np.abs(cycles[1] - cycles[0]).mean() / cycles.mean()
        for name, cycles in joined.items()
        if cycles.shape[1] >= 10
    }


def _cycles(sound: np.ndarray, expected: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each cycle's length and height. The next cycle is where the waveform best matches this one."""
    hop, margin = _FINER * _HOP, _FINER * _FRAME // 2
    at = margin + int(np.abs(sound[margin : margin + int(expected[0])]).argmax())
    periods, heights = [], []
    while (frame := max(at - margin + hop // 2, 0) // hop) < len(expected):
        length = int(expected[frame])
        start, reach = at - length // 4, length // 5
        cycle, ahead = (
            sound[start : start + length],
            sound[start + length - reach : start + 2 * length + reach],
        )
        if len(ahead) < length + 2 * reach:
            break
        energy = np.cumsum(np.append(0, ahead**2))
        match = np.correlate(ahead, cycle) / np.sqrt(energy[length:] - energy[:-length] + 1e-20)
        best = 1 + int(match[1:-1].argmax())
        periods.append(length - reach + best + _summit(*match[best - 1 : best + 2])[0])
        heights.append(np.ptp(cycle))
        at += length - reach + best
    return np.array(periods), np.array(heights)


def _formants(pieces: np.ndarray) -> dict[str, float]:
    """The resonances of a linear predictor with ten poles under 5 kHz (Markel and Gray 1976)."""
    slow = resample_poly(pieces, _FORMANT_RATE, RATE, axis=1)
    lifted = (slow[:, 1:] - 0.97 * slow[:, :-1]) * np.hamming(slow.shape[1] - 1)
    sums = np.fft.irfft(np.abs(np.fft.rfft(lifted, 1024)) ** 2)[:, : _POLES + 1]
    order = np.arange(_POLES)
    toeplitz = sums[:, np.abs(order[:, None] - order)] + (1e-9 * sums[:, :1, None] + 1e-30) * np.eye(_POLES)
    companion = np.tile(np.eye(_POLES, k=-1), (len(sums), 1, 1))
    companion[:, 0] = np.linalg.solve(toeplitz, sums[:, 1:, None])[..., 0]
    poles = np.linalg.eigvals(companion)
    hertz = np.angle(poles) * _FORMANT_RATE / (2 * np.pi)
    is_sharp = np.abs(poles) > np.exp(-np.pi * 700 / _FORMANT_RATE)
    lowest = np.sort(np.where(is_sharp & (hertz > 150) & (hertz < 4900), hertz, np.inf), axis=1)[:, :3]
    lowest = lowest[np.isfinite(lowest).all(axis=1)]
    if len(lowest) < 5:
        return {}
    low, middle, high = np.quantile(lowest, [0.1, 0.5, 0.9], axis=0)
    return dict(zip(("f1", "f2", "f3", "f1_spread", "f2_spread"), (*middle, *(high - low)[:2]), strict=True))


def _spectral_shape(pieces: np.ndarray) -> dict[str, float]:
    """Of the mean power spectrum. The roll-off is the frequency under which 85 % of the power lies."""
    hertz = np.fft.rfftfreq(_FRAME, 1 / RATE)
    power = (np.abs(np.fft.rfft(pieces * np.hanning(_FRAME))) ** 2).mean(axis=0)
    # Resampling dims the top of the spectrum.
    heard = (hertz >= 50) & (hertz <= 7000)
    hertz, shares = hertz[heard], (power[heard] + 1e-30) / (power[heard] + 1e-30).sum()
    centroid, decibels = shares @ hertz, 10 * np.log10(shares + 1e-12)
    return {
        "spectral_centroid": centroid,
        "spectral_spread": np.sqrt(shares @ (hertz - centroid) ** 2),
        "spectral_rolloff": hertz[np.searchsorted(np.cumsum(shares), 0.85)],
        "spectral_flatness": decibels.mean() + 10 * np.log10(len(shares)),
        "spectral_slope": np.polyfit(hertz / 1000, decibels, 1)[0],
    }
