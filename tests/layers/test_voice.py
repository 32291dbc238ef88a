import io
import zipfile
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import resample_poly

import crc_core as crc
from crc_core import spectrograms
from crc_core.catalog import TABULAR, available
from crc_core.intake.modalities import recordings
from crc_core.intake.modalities.acoustics import measure
from tests.conftest import unavailable
from tests.layers.made_up import audio, speakers, vowel

SECOND = np.arange(16_000) / 16_000


def heard(names, source, **columns):
    sheet = pd.DataFrame({"speaker": [f"S{n}" for n in range(len(names))], "file": names, **columns})
    return crc.read_cohort(sheet, layers={"voice": source})


def zipped(files):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return content.getvalue()


@pytest.mark.parametrize("hertz", [70, 123.4, 220, 480])
def test_a_pure_tone(hertz):
    found, _ = measure(0.1 * np.sin(2 * np.pi * hertz * SECOND))
    assert found["pitch"] == pytest.approx(hertz, rel=0.003)
    assert found["intensity"] == pytest.approx(20 * np.log10(0.1 / np.sqrt(2)), abs=0.1)
    assert found["spectral_centroid"] == pytest.approx(hertz, abs=2)
    assert max(found["jitter"], found["shimmer"], found["pause_share"]) < 0.05


@pytest.mark.parametrize(("pitch", "formants"), [(110, (700, 1200, 2600)), (130, (330, 2200, 2900))])
@pytest.mark.parametrize(("jitter", "shimmer"), [(0.004, 0.06), (0.012, 0.03)])
def test_a_vowel_with_known_perturbation(pitch, formants, jitter, shimmer):
    sound, true_jitter, true_shimmer = vowel(pitch, 2, jitter, shimmer, formants)
    found, _ = measure(sound)
    assert found["pitch"] == pytest.approx(pitch, rel=0.01)
    assert found["pitch_spread"] < 0.3
    assert found["jitter"] == pytest.approx(true_jitter, rel=0.1)
    assert found["shimmer"] == pytest.approx(true_shimmer, rel=0.15)
    # A resonance is sampled only at the harmonics, which pull it by up to half their spacing.
    assert [found["f1"], found["f2"], found["f3"]] == pytest.approx(formants, abs=pitch / 2)


def by_praat(parselmouth, samples):
    call = parselmouth.praat.call
    sound = parselmouth.Sound(samples, 16_000)
    pitch, formants = sound.to_pitch_ac(0.01, 60), sound.to_formant_burg(0.01, 5, 5000)
    cycles = call([sound, pitch], "To PointProcess (cc)")
    return {
        "pitch": call(pitch, "Get quantile", 0, 0, 0.5, "Hertz"),
        "jitter": 100 * call(cycles, "Get jitter (local)", 0, 0, 1e-4, 0.02, 1.3),
        "shimmer": 100 * call([sound, cycles], "Get shimmer (local)", 0, 0, 1e-4, 0.02, 1.3, 1.6),
        "harmonicity": call(sound.to_harmonicity_ac(0.01, 60, 0.1, 4.5), "Get mean", 0, 0),
    } | {f"f{n}": call(formants, "Get quantile", n, 0, 0, "hertz", 0.5) for n in (1, 2, 3)}


def test_real_vowels_measure_as_in_praat(data_dir):
    try:
        import parselmouth
    except ModuleNotFoundError:
        unavailable("Parselmouth is not installed: it has no build for Python 3.15")
    with recordings.open_recordings(data_dir / "voice_als") as found:
        whole = [found.sound(path) for path in found.files]
    sounds = [sound[len(sound) // 2 - 8_000 :][:16_000] for sound in whole]
    theirs = pd.DataFrame(by_praat(parselmouth, sound) for sound in sounds)
    ours = pd.DataFrame(measure(sound)[0] for sound in sounds)[theirs.columns]
    assert len(ours) == 128 and (ours / theirs).median().between(0.9, 1.1).all()
    assert ours.corrwith(theirs, method="spearman").drop(["f2", "f3"]).min() > 0.8


def test_noise():
    noise = np.random.default_rng(0).normal(0, 0.01, 16_000)
    found, _ = measure(noise)
    assert np.isnan(found["pitch"]) and found["spectral_flatness"] > -1 and abs(found["spectral_slope"]) < 0.2
    noisy = measure(noise + 0.1 * np.sqrt(2) * np.sin(2 * np.pi * 150 * SECOND))[0]
    assert noisy["harmonicity"] == pytest.approx(20, abs=1)


@given(
    st.lists(
        st.tuples(st.integers(0, 8000), st.integers(1, 6000), st.integers(0, 7900)), min_size=1, max_size=4
    )
)
def test_any_mix_of_clicks_and_beeps_can_be_measured(beeps):
    sound = np.zeros(8001)
    for start, length, hertz in beeps:
        part = sound[start : start + length]
        part += np.cos(2 * np.pi * hertz * SECOND[: len(part)])
    found, seconds = measure(sound - sound.mean())
    assert 0 < seconds <= 0.5 and not np.isinf(list(found.values())).any()
    assert spectrograms.windows(sound - sound.mean()).shape == (1, 40, 50)


def test_syllables_and_pauses():
    phrase = vowel(seconds=1.1)[0][:16_000] * np.sin(4 * np.pi * SECOND) ** 2
    pause = np.zeros(8000)
    found, seconds = measure(np.concatenate([pause, phrase, pause, phrase, pause, phrase, pause]))
    assert seconds == pytest.approx(4, abs=0.1)
    assert found["speech_rate"] * seconds == pytest.approx(12)
    assert found["pause_rate"] * seconds / 60 == pytest.approx(2)
    assert found["articulation_rate"] == pytest.approx(4, rel=0.08)


def test_a_spectrogram_peaks_at_the_tone_whatever_its_loudness():
    tone = np.tile(np.sin(2 * np.pi * 1000 * SECOND), 3)
    windows = spectrograms.decode(spectrograms.encode(spectrograms.windows(np.pad(tone, 30_000))))
    assert windows.shape == (3, 40, 50)
    assert spectrograms.band_edges()[1 + windows.mean(axis=(0, 2)).argmax()] == pytest.approx(1000, rel=0.06)
    np.testing.assert_array_equal(spectrograms.windows(tone), spectrograms.windows(tone / 64))


def test_any_format_rate_and_channels_and_a_transcript():
    sound = vowel(140, 2)[0]
    fast = resample_poly(sound, 441, 160)
    files = {
        "study/a.wav": audio(sound),
        "study/deep/B.FLAC": audio(np.column_stack([fast, fast]), 44_100, "FLAC"),
        "study/c.mp3": audio(fast, 44_100, "MP3"),
        "study/d.wav": audio(resample_poly(sound, 1, 2), 8000),
        "__MACOSX/study/._a.wav": b"",
    }
    words = ["one two one two", "one", "", "one"]
    cohort = heard(["a.wav", "deep\\b.flac", "c", "study/d.wav"], zipped(files), transcript=words)
    np.testing.assert_allclose(cohort.values["voice:pitch"], 140, rtol=0.01)
    np.testing.assert_allclose(cohort.values["voice:words_per_minute"], [120, 30, np.nan, 30], rtol=0.05)
    assert cohort.values["voice:vocabulary"][0] == 50
    assert all(name.startswith("voice:") for name in cohort.variables)


def test_each_bad_recording_is_named_and_the_rest_go_on(tmp_path, monkeypatch):
    monkeypatch.setattr(recordings, "LONGEST_SECONDS", 2)
    folder, good = tmp_path / "audio", audio(vowel()[0])
    files = {
        "good": good,
        "silent": audio(0 * SECOND),
        "damaged": good[:30],
        "long": audio(np.tile(SECOND, 3)),
    }
    files |= {"short": audio(SECOND[:800]), "x/twice": good, "y/twice": good, "../outside": good}
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / f"{name}.wav").write_bytes(content)
    problems = {"silent.wav": "is silent", "damaged.wav": "is damaged", "long.wav": "is longer"}
    problems |= {"short.wav": "is shorter", "twice.wav": "could be", "none.wav": "is missing"}
    problems |= dict.fromkeys(["../outside.wav", str(tmp_path / "outside.wav")], "is missing")
    cohort = heard(["good.wav", *problems], folder)
    assert cohort.values["voice:pitch"].notna().tolist() == [True] + [False] * len(problems)
    warnings = [note.text for note in cohort.notes if note.severity == "warning"]
    for row, (text, problem) in enumerate(zip(warnings, problems.values(), strict=True), start=3):
        assert f"row {row}," in text and problem in text


def test_a_link_out_of_the_folder_is_not_followed(tmp_path):
    (folder := tmp_path / "audio").mkdir()
    for path in (tmp_path / "outside.wav", folder / "a.wav"):
        path.write_bytes(audio(vowel()[0]))
    (folder / "b.wav").symlink_to(tmp_path / "outside.wav")
    assert heard(["a.wav", "b.wav"], folder).values["voice:pitch"].notna().tolist() == [True, False]


@pytest.mark.parametrize(
    ("names", "source", "message"),
    [
        (["a.wav"], b"no zip", "neither a folder"),
        (["a.wav"], zipped({"a.txt": b""}), "no WAV"),
        (["a.wav"], zipped({"b.wav": b""}), "No column"),
        (["a.wav"], zipped({"a.wav": b""}), "No recording can be used"),
        (["a.wav", "a.wav"], zipped({"a.wav": audio(vowel()[0])}), "different patients"),
    ],
    ids=range(5),
)
def test_refusals(names, source, message):
    with pytest.raises(crc.InputError, match=message):
        heard(names, source)


@pytest.fixture(scope="module")
def labelled(tmp_path_factory):
    folder = tmp_path_factory.mktemp("voices")
    return crc.read_cohort(speakers(folder), outcome="diagnosis", positive="cancer", layers={"voice": folder})


@pytest.mark.parametrize("key", ["voice_cnn", "voice_rnn", "lda"])
def test_a_voice_model_learns_saves_and_never_gives_a_band(labelled, key):
    model = crc.train(crc.evaluate(labelled, key, protocol="3-fold", jobs=1), setting="referred")
    assert model.summary["auc"] > 0.9
    assessment = crc.load_model(model.to_bytes()).assess(labelled)
    table = assessment.table
    assert model.card.is_cancer and "no evidence" in model.card.caution
    assert (table[["band", "flags"]] == "").all(axis=None)
    assert (
        table["risk"][labelled.outcome.values == 1].min() > table["risk"][labelled.outcome.values == 0].max()
    )
    assert assessment.explain(1)["contribution"].sum() > 0
    assert table["patient_id"].tolist() == [f"S{number}" for number in range(24)]
    if key != "lda":
        assert model.assess(b"speaker,age\nS1,60").table["reason"].str.contains("missing: voice").all()


def test_a_sheet_that_names_no_speakers_is_warned_about(labelled, tmp_path):
    sheet = speakers(tmp_path, 2).drop(columns="speaker")
    nameless = crc.read_cohort(sheet, outcome="diagnosis", layers={"voice": tmp_path})
    warned = [any("speaker of its own" in note.text for note in c.notes) for c in (nameless, labelled)]
    assert warned == [True, False]


def test_the_networks_are_offered_only_with_recordings(labelled):
    assert available(labelled) == list(crc.ALGORITHMS)
    assert available(crc.read_cohort(b"id,age\n1,60")) == list(TABULAR) == list(crc.ALGORITHMS)[:-2]
    with pytest.raises(crc.InputError, match="hears recordings"):
        crc.classifier("voice_cnn").fit(labelled.features, labelled.outcome.values)


def test_als_speakers_and_chance_with_shuffled_labels(data_dir):
    folder = data_dir / "voice_als"
    cohort = crc.read_cohort(
        folder / "manifest.csv", outcome="label", positive="als", layers={"voice": folder}
    )
    summary = crc.evaluate(cohort, "voice_cnn", jobs=1).summary().iloc[0]
    assert summary["auc"] >= 0.65 and summary[["tp", "fp", "fn", "tn"]].sum() == 64
    speaker = pd.factorize(cohort.patient_ids)[0]
    shuffled = np.random.default_rng(0).permutation(np.arange(64) % 2)[speaker].astype(float)
    by_chance = replace(cohort, outcome=replace(cohort.outcome, values=shuffled))
    assert crc.evaluate(by_chance, "voice_cnn", jobs=1).summary()["auc_low"].item() < 0.5
