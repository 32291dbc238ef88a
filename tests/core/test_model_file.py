import io
import json
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit, logit

import crc_core as crc
from crc_core import model_file
from crc_core.catalog import TABULAR
from tests.core.cohorts import labelled, patients, trained

STORED = Path(__file__).parent / "models_v1"
NEW = patients(12, seed=1, prefix="N")


def members(content):
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def zipped(files):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return content.getvalue()


@pytest.fixture(scope="module")
def saved():
    return trained(patients()).to_bytes()


def edited(saved, old, new):
    files = members(saved)
    assert old.encode() in files["model.json"]
    return zipped(files | {"model.json": files["model.json"].replace(old.encode(), new.encode())})


@pytest.mark.parametrize("key", TABULAR)
def test_every_algorithm_is_saved_exactly_explained_fully_and_holds_no_patient(key):
    table = patients(120)
    model = trained(table, key)
    if crc.ALGORITHMS[key].keeps_rows:
        with pytest.raises(crc.Question, match="--allow-patient-rows"):
            model.to_bytes()
    content = model.to_bytes(allow_patient_rows=crc.ALGORITHMS[key].keeps_rows)
    assessment = crc.load_model(content).assess(NEW, "referred")
    pd.testing.assert_frame_equal(assessment.table, model.assess(NEW, "referred").table, check_exact=True)

    row = assessment.table["risk"].idxmax()
    total = logit(assessment.typical_risk(row)) + assessment.explain(row)["contribution"].sum()
    assert expit(total) == pytest.approx(assessment.table["risk"][row], rel=1e-6)

    files = members(content)
    assert b"P000" not in b"".join(files.values())
    arrays = [np.load(io.BytesIO(data)) for name, data in files.items() if name.endswith(".npy")]
    assert crc.ALGORITHMS[key].keeps_rows or not any(len(table) in array.shape for array in arrays)


@pytest.mark.parametrize("option", list(crc.OPTIONS))
def test_every_option_is_saved(option):
    table = patients(150).assign(Smoker=np.arange(150) % 2, **{"Alcohol (g/day)": np.arange(150) % 40})
    table.loc[::9, "noise"] = np.nan
    key = "dnn" if option == "architecture-search" else "logistic"
    model = crc.train(crc.evaluate(labelled(table), key, options=option, jobs=1))
    new = table.assign(**{"Patient ID": "N" + table["Patient ID"]})
    expected = model.assess(new, "referred").table
    assert expected["risk"].notna().sum() > 100
    pd.testing.assert_frame_equal(crc.load_model(model.to_bytes()).assess(new, "referred").table, expected)


def test_version_1_files_give_the_risks_that_they_gave():
    expected = pd.read_csv(STORED / "expected.csv")
    assert set(expected["file"]) == {path.name for path in STORED.glob("*.crcmodel")}
    assert {f"{key}.crcmodel" for key in TABULAR} <= set(expected["file"])
    for name, rows in expected.groupby("file"):
        table = crc.load_model(STORED / name).assess(STORED / "patients.csv", "referred").table
        columns = ["risk", "risk_low", "risk_high"]
        np.testing.assert_allclose(table[columns], rows[columns], rtol=1e-6, err_msg=name)


def test_a_newer_file_is_refused(saved):
    with pytest.raises(crc.InputError, match="newer"):
        crc.load_model(edited(saved, '"version": 1', '"version": 2'))


def test_changed_risks_are_noticed(saved, monkeypatch):
    from crc_core.training import RiskClassifier

    scores = RiskClassifier.scores
    monkeypatch.setattr(RiskClassifier, "scores", lambda self, X: scores(self, X) * 1.001)
    with pytest.raises(crc.InputError, match="no longer gives"):
        crc.load_model(saved)


@pytest.mark.parametrize(
    "name", ["subprocess:Popen", "crc_core.background:Job", "crc_core.training:Pipeline"]
)
def test_a_file_cannot_name_a_foreign_class(saved, name):
    with pytest.raises(crc.InputError, match="damaged"):
        crc.load_model(edited(saved, "crc_core.card:ModelCard", name))


def test_a_pickled_or_overstated_array_is_refused(saved):
    pickled, huge = io.BytesIO(), io.BytesIO()
    np.save(pickled, np.array([{}], dtype=object))
    np.lib.format.write_array_header_1_0(huge, {"descr": "<f8", "fortran_order": False, "shape": (10**12,)})
    for array in (pickled, huge):
        with pytest.raises(crc.InputError, match="damaged"):
            crc.load_model(zipped(members(saved) | {"arrays/0.npy": array.getvalue()}))


def test_a_file_that_unpacks_hugely_is_refused(saved, monkeypatch):
    monkeypatch.setattr(model_file, "MOST_BYTES", 2**20)
    with pytest.raises(crc.InputError, match="larger"):
        crc.load_model(zipped(members(saved) | {"arrays/999.npy": bytes(2**21)}))


@given(st.data())
def test_damage_is_refused_or_changes_nothing(saved, data):
    place = data.draw(st.integers(0, len(saved) - 1))
    tail = data.draw(st.sampled_from([b"", bytes([saved[place] ^ 0x55]) + saved[place + 1 :]]))
    try:
        model = crc.load_model(saved[:place] + tail)
    except crc.InputError:
        return
    pd.testing.assert_frame_equal(model.assess(NEW, 0.1).table, crc.load_model(saved).assess(NEW, 0.1).table)


def test_a_failed_save_leaves_the_old_file(saved, tmp_path, monkeypatch):
    path = tmp_path / "clinic.crcmodel"
    path.write_bytes(b"the old model")

    def full(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(model_file.os, "fsync", full)
    with pytest.raises(crc.InputError, match="No space"):
        crc.load_model(saved).save(path)
    assert list(tmp_path.iterdir()) == [path] and path.read_bytes() == b"the old model"


def test_the_file_is_strict_json_and_keeps_no_rare_category():
    table = patients()
    table.loc[0, "Diet"] = "only this patient"
    document = members(trained(table).to_bytes())["model.json"]
    assert json.loads(document, parse_constant=pytest.fail)["version"] == 1
    assert b"vegetarian" in document and b"only this patient" not in document
