"""Small sheets, matrices and sounds whose truth is known."""

import io

import numpy as np
import pandas as pd
import soundfile
from scipy.signal import lfilter, resample_poly

import crc_core as crc


def study(patients=160, seed=0):
    """A sheet of ids and stages, whether each is late, and a generator."""
    rng = np.random.default_rng(seed)
    late = np.arange(patients) % 2 == 1
    ids = [f"TCGA-AA-{1000 + number}" for number in range(patients)]
    return pd.DataFrame({"barcode": ids, "stage": np.where(late, "Stage IIIB", "stage i")}), late, rng


def matrix(sheet, values, rows=slice(None)):
    """Patients in rows."""
    return pd.DataFrame(values, sheet["barcode"]).add_prefix("G").round(3)[rows]


def staged(sheet, **settings):
    return crc.read_cohort(sheet, outcome="stage", positive="late", **settings)


def vowel(pitch=125.0, seconds=1.2, jitter=0.0, shimmer=0.0, formants=(700, 1200, 2600), seed=0):
    """Pulses through resonators at 16 kHz, and the true local jitter and shimmer in per cent."""
    rng, rate = np.random.default_rng(seed), 160_000
    count = int(pitch * seconds)
    periods = np.round(rate / pitch * (1 + jitter * rng.normal(size=count))).astype(int)
    heights = 1 + shimmer * rng.normal(size=count)
    pulses = np.zeros(periods.sum() + 1)
    pulses[np.cumsum(periods)] = heights
    sound = lfilter([1], [1, -0.9], resample_poly(pulses, 1, 10))
    for hertz in (*formants, 3500, 4500):
        radius = np.exp(-np.pi * 130 / 16_000)
        sound = lfilter([1], [1, -2 * radius * np.cos(2 * np.pi * hertz / 16_000), radius**2], sound)
    sound -= sound.mean()
    truth = [100 * np.abs(np.diff(series)).mean() / series.mean() for series in (periods, heights)]
    return 0.5 * sound / np.abs(sound).max(), *truth


def audio(sound, rate=16_000, kind="WAV"):
    file = io.BytesIO()
    soundfile.write(file, sound, rate, format=kind)
    return file.getvalue()


def speakers(folder, count=24):
    """Two recordings a speaker. Those with cancer have other formants."""
    rng, rows = np.random.default_rng(0), []
    for number in range(count):
        for take in range(2):
            formants = (500, 1700, 2600) if number % 2 else (700, 1200, 2600)
            sound = vowel(rng.uniform(100, 200), 1.0, 0.003, 0.02, formants, seed=number)[0]
            (folder / f"s{number}_{take}.wav").write_bytes(audio(sound))
            rows.append((f"S{number}", f"s{number}_{take}.wav", "cancer" if number % 2 else "healthy"))
    return pd.DataFrame(rows, columns=["speaker", "file", "diagnosis"])
