"""A folder or zip of recordings. Names are looked up in a list of its files, never opened as paths."""

import contextlib
import io
import os
import unicodedata
import zipfile
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from math import gcd
from pathlib import Path, PurePosixPath
from typing import IO

import numpy as np
import soundfile
from scipy.signal import resample_poly

from crc_core.notes import InputError
from crc_core.spectrograms import RATE

ENDINGS = (".wav", ".flac", ".mp3")
SHORTEST_SECONDS, LONGEST_SECONDS = 0.3, 300
MOST_BYTES = 200 * 2**20
MOST_FILES = 100_000
RATES = (4000, 384_000)
# 80 dB under full scale: three steps of a 16-bit recording.
_SILENCE = 1e-4
_SAMPLES_AT_ONCE = 2**20


class Recordings:
    """`files` maps each recording's path within the folder or zip to a function that opens it."""

    def __init__(self, files: dict[str, Callable[[], IO[bytes]]]) -> None:
        if not files:
            raise InputError("It holds no WAV, FLAC or MP3 file. Give the folder or zip of the recordings.")
        self.files = files
        self._by_name: dict[str, list[str]] = defaultdict(list)
        for path in files:
            parts = _parts(path)
            for name in (parts[-1], PurePosixPath(parts[-1]).stem):
                self._by_name[name].append(path)

    def find(self, name: str) -> list[str]:
        """The files that a cell of the sheet can mean. Either may have more folders in front."""
        wanted = _parts(name)
        if not wanted or ".." in wanted:
            return []
        agreement = {}
        for path in self._by_name.get(wanted[-1], ()):
            folders = list(zip(_parts(path)[-2::-1], wanted[-2::-1], strict=False))
            if all(own == asked for own, asked in folders):
                agreement[path] = (len(folders), len(_parts(path)) == len(wanted))
        return [path for path, score in agreement.items() if score == max(agreement.values())]

    def sound(self, path: str) -> np.ndarray:
        """Mono at 16 kHz. The InputError of a recording that cannot be used ends a sentence about it."""
        try:
            with self.files[path]() as file:
                content = file.read(MOST_BYTES + 1)
            if len(content) > MOST_BYTES:
                raise InputError(f"is larger than {MOST_BYTES >> 20} MB")
            samples, rate = _decode(content)
        except InputError:
            raise
        except Exception:
            # Decoders and archives fail on damaged bytes in countless ways.
            raise InputError("is damaged, locked, or no recording") from None
        if not np.isfinite(samples).all():
            raise InputError("is damaged, locked, or no recording")
        if len(samples) < SHORTEST_SECONDS * rate:
            raise InputError(f"is shorter than {SHORTEST_SECONDS} seconds")
        samples -= samples.mean()
        if np.abs(samples).max() < _SILENCE:
            raise InputError("is silent")
        common = gcd(RATE, rate)
        return np.asarray(resample_poly(samples, RATE // common, rate // common), dtype=float)


def _parts(path: str) -> tuple[str, ...]:
    """Windows and macOS differ in slashes, in case, and in how they store accents."""
    return PurePosixPath(unicodedata.normalize("NFC", path.strip()).casefold().replace("\\", "/")).parts


def _decode(content: bytes) -> tuple[np.ndarray, int]:
    with soundfile.SoundFile(io.BytesIO(content)) as audio:
        rate, blocks = audio.samplerate, []
        if not RATES[0] <= rate <= RATES[1]:
            raise InputError(f"has a sampling rate outside {RATES[0]:,} to {RATES[1]:,} Hz")
        room = LONGEST_SECONDS * rate
        while len(block := audio.read(_SAMPLES_AT_ONCE // audio.channels, "float32", always_2d=True)):
            blocks.append(block.mean(axis=1))
            if (room := room - len(block)) < 0:
                raise InputError(f"is longer than {LONGEST_SECONDS // 60} minutes")
    return np.concatenate(blocks), rate


def _is_recording(path: str) -> bool:
    # macOS puts a hidden twin beside each file that it zips.
    return path.lower().endswith(ENDINGS) and not PurePosixPath(path).name.startswith("._")


@contextlib.contextmanager
def open_recordings(source: str | os.PathLike[str] | bytes) -> Iterator[Recordings]:
    """A zip is read in place: nothing is unpacked."""
    if not isinstance(source, bytes) and Path(source).is_dir():
        yield Recordings(_in_folder(Path(source).resolve()))
        return
    try:
        archive = zipfile.ZipFile(io.BytesIO(source) if isinstance(source, bytes) else source)
    except OSError as error:
        raise InputError(f'"{error.filename}" cannot be opened: {error.strerror}.') from None
    except zipfile.BadZipFile, NotImplementedError, ValueError:
        raise InputError("It is neither a folder nor a whole zip. Put the recordings in one.") from None
    with archive:
        _check_count(len(archive.infolist()))
        members = (member for member in archive.infolist() if _is_recording(member.filename))
        yield Recordings({member.filename: partial(archive.open, member) for member in members})


def _in_folder(folder: Path) -> dict[str, Callable[[], IO[bytes]]]:
    files: dict[str, Callable[[], IO[bytes]]] = {}
    for count, path in enumerate(folder.rglob("*"), start=1):
        _check_count(count)
        # A link may point anywhere.
        if _is_recording(path.name) and path.is_file() and path.resolve().is_relative_to(folder):
            files[path.relative_to(folder).as_posix()] = partial(io.FileIO, path)
    return files


def _check_count(files: int) -> None:
    if files > MOST_FILES:
        raise InputError(f"It holds more than {MOST_FILES:,} files. Give a folder of the recordings alone.")
