"""The .crcmodel format: a zip of model.json and plain arrays. docs/model-files.md describes it."""

import io
import json
import math
import os
import re
import secrets
import zipfile
from dataclasses import fields, is_dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from crc_core.notes import InputError

FORMAT = "crcmodel"
VERSION = 1
MOST_BYTES = 200 * 2**20
_MOST_JSON_BYTES = 32 * 2**20
_MOST_MEMBERS = 20_000
# A file can name classes of these modules only. They are made without calling any of their code.
_MODULES = re.compile(
    r"crc_core\.(card|equation|fusion|inputs|predictor|training|vocabulary|clinical\.reference"
    r"|estimators(\.[a-z_]+)+)"
)
_PIPELINE = "sklearn.pipeline:Pipeline"
DAMAGED = "The model file is damaged, or is not a CRC Risk model. Ask for a fresh copy, or train again."


def pack(content: dict[str, Any]) -> bytes:
    arrays: list[np.ndarray] = []
    document = json.dumps({"format": FORMAT, "version": VERSION, "model": _encode(content, arrays)})
    if len(document) > _MOST_JSON_BYTES or len(document) + sum(array.nbytes for array in arrays) > MOST_BYTES:
        raise InputError(f"This model is larger than a model file may be ({MOST_BYTES >> 20} MB).")
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("model.json", document)
        for number, array in enumerate(arrays):
            with archive.open(f"arrays/{number}.npy", "w") as member:
                np.lib.format.write_array(member, array, allow_pickle=False)
    return packed.getvalue()


def unpack(source: str | os.PathLike[str] | bytes) -> dict[str, Any]:
    try:
        size = len(source) if isinstance(source, bytes) else Path(source).stat().st_size
        _require(size <= MOST_BYTES)
        with zipfile.ZipFile(io.BytesIO(source) if isinstance(source, bytes) else source) as archive:
            members = archive.infolist()
            _require(len(members) <= _MOST_MEMBERS and sum(m.file_size for m in members) <= MOST_BYTES)
            _require(archive.getinfo("model.json").file_size <= _MOST_JSON_BYTES)
            with archive.open("model.json") as member:
                document = json.loads(member.read(_MOST_JSON_BYTES))
            if document["format"] != FORMAT or document["version"] < 1:
                raise InputError(DAMAGED)
            if document["version"] > VERSION:
                raise InputError("The model file was saved by a newer CRC Risk. Upgrade to open it.")
            arrays = {
                m.filename: _read_array(archive, m) for m in members if m.filename.startswith("arrays/")
            }
        return _decode(document["model"], arrays)
    except InputError:
        raise
    except (FileNotFoundError, IsADirectoryError, PermissionError) as error:
        raise InputError(f'The model file "{error.filename}" cannot be opened: {error.strerror}.') from None
    except Exception as error:
        raise InputError(DAMAGED) from error


def write_atomically(path: str | os.PathLike[str], content: bytes) -> None:
    """Leaves either the old file or the whole new one."""
    target = Path(path)
    draft = target.with_name(f".{target.name}.{secrets.token_hex(4)}")
    try:
        with draft.open("xb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        draft.unlink(missing_ok=True)
        raise InputError(f'"{target}" cannot be written: {error.strerror}.') from None


def _require(within_limits: bool) -> None:
    if not within_limits:
        raise InputError(f"The model file is larger than CRC Risk opens ({MOST_BYTES >> 20} MB unpacked).")


def _read_array(archive: zipfile.ZipFile, info: zipfile.ZipInfo) -> np.ndarray:
    with archive.open(info) as member:
        stream = io.BytesIO(member.read(info.file_size))
    # NumPy would allocate whatever shape the header claims before reading a byte of it.
    np.lib.format.read_magic(stream)
    shape, _, dtype = np.lib.format.read_array_header_1_0(stream)
    if math.prod(shape) * max(dtype.itemsize, 1) > info.file_size:
        raise InputError(DAMAGED)
    stream.seek(0)
    return np.lib.format.read_array(stream, allow_pickle=False)


def _encode(value: Any, arrays: list[np.ndarray]) -> Any:
    """As JSON. Whatever JSON has no type for becomes an object whose first key says what it is."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and not math.isfinite(value):
        return {"float": repr(value)}
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, np.ndarray):
        if value.dtype == object:
            return {"texts": _encode(value.tolist(), arrays)}
        arrays.append(value)
        return {"array": len(arrays) - 1}
    if isinstance(value, list | tuple):
        items = [_encode(item, arrays) for item in value]
        return items if isinstance(value, list) else {"tuple": items}
    if isinstance(value, dict) and all(isinstance(key, str) for key in value):
        return {"dict": {key: _encode(item, arrays) for key, item in value.items()}}
    name = f"{type(value).__module__}:{type(value).__name__}"
    if name == _PIPELINE:
        return {"pipeline": _encode(value.steps, arrays)}
    _storable(name)
    state = {f.name: getattr(value, f.name) for f in fields(value)} if is_dataclass(value) else vars(value)
    return {"class": name, "state": {key: _encode(item, arrays) for key, item in state.items()}}


def _decode(node: Any, arrays: dict[str, np.ndarray]) -> Any:
    match node:
        case list():
            return [_decode(item, arrays) for item in node]
        case {"float": text}:
            return float(text)
        case {"texts": items}:
            return np.array(items, dtype=object)
        case {"array": number}:
            return arrays[f"arrays/{number}.npy"]
        case {"tuple": items}:
            return tuple(_decode(items, arrays))
        case {"dict": items}:
            return {key: _decode(item, arrays) for key, item in items.items()}
        case {"pipeline": steps}:
            from sklearn.pipeline import Pipeline

            return Pipeline(_decode(steps, arrays))
        case {"class": name, "state": state}:
            instance: Any = object.__new__(_storable(name))
            vars(instance).update({key: _decode(item, arrays) for key, item in state.items()})
            return instance
        case dict():
            raise ValueError("unknown kind of value")
    return node


def _storable(name: str) -> type:
    module, _, title = name.partition(":")
    kind = getattr(import_module(module), title) if _MODULES.fullmatch(module) else None
    if not isinstance(kind, type) or kind.__module__ != module:
        raise TypeError(f"{name} cannot be part of a model file")
    return kind
