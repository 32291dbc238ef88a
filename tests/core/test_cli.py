import os
import signal
import subprocess
import sys
from functools import partial

import numpy as np
import openpyxl
import pandas as pd
import psutil
import pytest

import crc_core as crc
from scripts.make_samples import samples
from tests.conftest import CLINIC, COHORT, SAMPLES
from tests.core.cohorts import patients
from tests.processes import CRC, alive, until

OUTCOME = ("--outcome", "dx", "--positive", "cancer")
CONTRACT = (
    "algorithm,auc,auc_low,auc_high,brier,threshold,tp,fp,fn,tn,"
    "sensitivity,specificity,precision,accuracy,f1,fnr,seconds"
)


def test_baxter_is_compared_honestly(crc_cli, baxter_path):
    run = crc_cli("compare", baxter_path, *OUTCOME, "--algorithms", "logistic,ecp")
    assert run.code == 0 and run.out.startswith(CONTRACT)
    for header in ("sample", "Site", "Dx_Bin", "stage", "Location"):
        assert f'"{header}" is left out' in run.err
    assert run.table.eval("tp + fp + fn + tn").tolist() == [490, 490]
    assert (run.table["auc"] >= [0.85, 0.80]).all() and (run.table["auc"] < 0.96).all()
    leaky = crc_cli("compare", baxter_path, *OUTCOME, "--algorithms", "logistic", "--include", "Dx_Bin")
    assert leaky.table["auc"][0] > 0.99


def test_all_algorithms_run_on_baxter_with_progress(crc_cli, baxter_path):
    run = crc_cli("compare", baxter_path, *OUTCOME, "--algorithms", "all", "--jobs", 1)
    assert (
        len(run.table) == 23 and run.table["error"].isna().all() and run.table["auc"].between(0.7, 0.96).all()
    )
    assert "[1/115]" in run.err and "[115/115]" in run.err


@pytest.mark.skipif(os.name == "nt", reason="Ctrl+C is sent as on POSIX")
def test_ctrl_c_while_the_workers_start_ends_them_all_quietly():
    command = [*CRC, "compare", COHORT, "--outcome", "Diagnosis", "--algorithms", "all", "--jobs", "2"]
    heed = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)  # a shell's background jobs ignore it
    with subprocess.Popen(command, stderr=subprocess.PIPE, start_new_session=True, preexec_fn=heed) as run:
        process = psutil.Process(run.pid)
        until(lambda: any(child.memory_info().rss > 60e6 for child in process.children()))
        family = process.children()
        os.killpg(run.pid, signal.SIGINT)
        assert b"Traceback" not in run.communicate(timeout=90)[1]
    assert run.returncode in (130, -signal.SIGINT)  # a shell shows 130 for both
    until(lambda: not alive(family))


def test_predict_keeps_the_files_order_and_asks_what_it_must(crc_cli, baxter_path):
    assert "--unit fit=" in crc_cli("predict", baxter_path, "--setting", "referred").err
    unset = crc_cli("predict", baxter_path, "--unit", "fit=oc-sensor")
    assert (unset.code, unset.out) == (2, "") and "--setting" in unset.err
    run = crc_cli("predict", baxter_path, "--setting", "referred", "--unit", "fit=0.2")
    raw = pd.read_csv(baxter_path, sep="\t", dtype={"sample": str})
    assert run.out.startswith("patient_id,risk,risk_low,risk_high,band,flags,reason")
    assert run.table["patient_id"].tolist() == raw["sample"].tolist()
    assert (run.table["flags"].str.contains("fit_positive", na=False) == (raw["fit_result"] >= 50)).all()


def test_train_predict_validate_and_recalibrate(crc_cli, tmp_path):
    for name, seed in (("ours", 0), ("theirs", 1)):
        patients(300, seed, name).to_excel(tmp_path / f"{name}.xlsx", index=False)
    model, mended, outcome = tmp_path / "m.crcmodel", tmp_path / "r.crcmodel", ("--outcome", "Diagnosis")
    trained = crc_cli("train", tmp_path / "ours.xlsx", *outcome, "--setting", "referred", "-o", model)
    assert trained.out.startswith(CONTRACT) and trained.table["algorithm"].tolist() == ["auto"]
    predicted = crc_cli("predict", tmp_path / "theirs.xlsx", "--model", model).table
    np.testing.assert_allclose(
        predicted["risk"], crc.load_model(model).assess(tmp_path / "theirs.xlsx").table["risk"]
    )
    checked = crc_cli(
        "validate", tmp_path / "theirs.xlsx", *outcome, "--model", model, "--recalibrate", mended
    )
    assert (
        checked.out.startswith(f"{CONTRACT},oe_ratio,calibration_slope") and checked.table["oe_ratio"][0] > 2
    )
    after = crc_cli("validate", tmp_path / "theirs.xlsx", *outcome, "--model", mended).table
    assert after["oe_ratio"][0] == pytest.approx(1)

    rows = ("train", tmp_path / "ours.xlsx", *outcome, "--algorithm", "knn", "-o", tmp_path / "k.crcmodel")
    assert "--allow-patient-rows" in crc_cli(*rows).err and not (tmp_path / "k.crcmodel").exists()
    assert crc_cli(*rows, "--allow-patient-rows").code == 0


def test_features_and_sweeps(crc_cli, tmp_path):
    assert crc_cli("features", COHORT, "--outcome", "Diagnosis").table["feature"][0] == "fit"
    h = crc_cli("features", COHORT, "--method", "nmf").table
    assert h.columns[0] == "feature" and h.shape[1] == 15 and (h.iloc[:, 1:] >= 0).all(axis=None)
    patients(100).to_csv(tmp_path / "small.csv", index=False)
    assert (
        crc_cli("sweep", tmp_path / "small.csv", "--outcome", "Diagnosis", "--of", "ecp").table["k"][2] == 3
    )


@pytest.mark.parametrize(
    ("content", "arguments", "message"),
    [
        (b"", ["check"], "empty"),
        (b"%PDF-1.7\n\x00\x01\x02", ["check"], "PDF"),
        (b"PK\x03\x04 half a workbook", ["check"], "damaged"),
        (None, ["check"], "file.csv"),
        (b"Age,dx\n50,cancer\n60,cancer", ["compare", *OUTCOME], "dx"),
        (b"Age,dx\n50,cancer\n60,normal", ["compare", *OUTCOME], "at least 10"),
        (b"Age,dx\n50,cancer\n60,normal", ["compare"], "--outcome"),
        (b"Age\n50", ["predict", "--model", "absent.crcmodel"], "absent.crcmodel"),
        (b"Age\n50", ["predict", "--model", "file.csv"], "not a CRC Risk model"),
        (b"Age\n50", ["check", "-o", "file.csv"], "overwrite"),
        (b"Age\n50", ["check", "-o", "out.pdf"], ".csv or .xlsx"),
        (b"Age\n50", ["check", "-o", "absent/out.csv"], "no folder"),
        (b"Age\n50", ["train"], "-o"),
    ],
)
def test_what_the_user_can_fix_exits_2(crc_cli, tmp_path, monkeypatch, content, arguments, message):
    monkeypatch.chdir(tmp_path)
    if content is not None:
        (tmp_path / "file.csv").write_bytes(content)
    run = crc_cli(*arguments, "file.csv")
    assert (run.code, run.out) == (2, "") and message in run.err.splitlines()[-1]
    assert content is None or (tmp_path / "file.csv").read_bytes() == content


def test_text_stays_text_in_exports(crc_cli, tmp_path):
    ids = ["=1+1", "@SUM(A1)", "-2+A1", "007", "患者1"]
    source = pd.DataFrame({"Patient ID": ids, "Age": 60, "=cmd": [-1.5, 2, 3, 4, 5]})
    source.to_csv(tmp_path / "in.csv", index=False)
    for ending in ("csv", "xlsx"):
        assert crc_cli("check", tmp_path / "in.csv", "-o", tmp_path / f"out.{ending}").code == 0
    sheet = openpyxl.load_workbook(tmp_path / "out.xlsx").active
    assert [(cell.value, cell.data_type) for cell in sheet["A"][1:]] == [(text, "s") for text in ids]
    assert (sheet["C1"].data_type, sheet["C2"].value) == ("s", -1.5)
    table = pd.read_csv(tmp_path / "out.csv", dtype=str)
    assert table["patient_id"].tolist() == ["'=1+1", "'@SUM(A1)", "'-2+A1", "007", "患者1"]
    assert table["'=cmd"][0] == "-1.5"


def test_scoring_with_the_reference_model_imports_nothing_heavy():
    command = [
        sys.executable,
        "-X",
        "importtime",
        "-m",
        "crc_core",
        "predict",
        CLINIC,
        "--setting",
        "referred",
    ]
    run = subprocess.run(command, capture_output=True, text=True, encoding="utf-8", check=True)
    imported = {line.rpartition("|")[2].strip() for line in run.stderr.splitlines()}
    assert "pandas" in imported and not imported & {"sklearn", "scipy", "torch", "streamlit", "plotly"}
    assert "synthetic" in run.stderr and len(run.stdout.splitlines()) == 31


def test_the_samples_come_from_their_script():
    for name, text in samples().items():
        assert (SAMPLES / name).read_text(encoding="utf-8-sig") == text
