import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


def unavailable(reason):
    """Skip the test, unless this run has promised to skip nothing."""
    if os.environ.get("CRC_NO_SKIPS"):
        pytest.fail(reason)
    pytest.skip(reason)


@pytest.fixture(scope="session")
def data_dir():
    folder = os.environ.get("CRC_DATA_DIR")
    if not folder or not Path(folder).is_dir():
        unavailable("CRC_DATA_DIR does not name the folder of public cohorts")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def baxter_path(data_dir):
    return data_dir / "cohorts" / "baxter2016.tsv"


ROOT = Path(__file__).resolve().parent.parent
SAMPLES = ROOT / "sample_data"
COHORT, CLINIC = SAMPLES / "synthetic_cohort.csv", SAMPLES / "synthetic_clinic_list.csv"


@pytest.fixture
def crc_cli(capfd):
    """Runs the command line in this process, and gives its exit code, table and standard error."""
    import io
    from types import SimpleNamespace

    import pandas as pd

    from crc_core.cli import main

    def run(*arguments):
        capfd.readouterr()
        code = main([str(argument) for argument in arguments])
        out, err = capfd.readouterr()
        table = pd.read_csv(io.StringIO(out), dtype={"patient_id": str}) if out else None
        return SimpleNamespace(code=code, table=table, out=out, err=err)

    return run
