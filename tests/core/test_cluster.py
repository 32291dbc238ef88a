"""A real Dask cluster on loopback: a scheduler and two workers, each a process of its own, over TLS."""

import os
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from functools import partial
from types import SimpleNamespace

import dask
import pandas as pd
import pytest
import trustme
from distributed import Client

import crc_core as crc
from crc_core import cluster as on_cluster
from crc_core.notes import InputError
from crc_core.workers import run_tasks
from tests.core.cohorts import labelled, patients
from tests.manual import examples
from tests.processes import CRC, free_port

TIMES = ["seconds", "fit_seconds", "score_seconds"]


@contextmanager
def running(folder, workers):
    authority, address = trustme.CA(), f"tls://127.0.0.1:{free_port()}"
    authority.cert_pem.write_to_path(folder / "ca.pem")
    member = authority.issue_cert("127.0.0.1")
    member.cert_chain_pems[0].write_to_path(folder / "member.pem")
    member.private_key_pem.write_to_path(folder / "member.key")
    (example,) = examples("yaml", "running.md")
    (folder / "distributed.yaml").write_text(example.replace("/etc/crc", folder.as_posix()), encoding="utf-8")
    env = os.environ | {"DASK_CONFIG": str(folder)}
    settings = dask.config.merge(dask.config.config, dask.config.collect([str(folder)], env={}))
    with ExitStack() as stack, (folder / "log").open("wb") as log:

        def start(*words):
            local = ["--no-dashboard", "--dashboard-address=127.0.0.1:0"]
            command = [sys.executable, "-m", "dask", *words, *local]
            process = stack.enter_context(subprocess.Popen(command, cwd=folder, env=env, stderr=log))
            stack.callback(process.kill)
            return process

        scheduler = start("scheduler", f"--host={address}")
        worker = ["worker", address, "--host=127.0.0.1", "--protocol=tls", "--nthreads=2", "--no-nanny"]
        started = [start(*worker, f"--local-directory={folder}", f"--name={n}") for n in range(workers)]
        stack.enter_context(dask.config.set(distributed=settings["distributed"]))
        client = stack.enter_context(Client(address, timeout=90, set_as_default=False))
        if workers:
            client.wait_for_workers(workers, timeout=90)
        yield SimpleNamespace(
            address=address, scheduler=scheduler, workers=started, env=env, client=client, log=folder / "log"
        )


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with running(tmp_path_factory.mktemp("cluster"), 2) as cluster:
        yield cluster


def test_sweeps_give_what_they_give_here(cluster):
    cohort = labelled(patients(150))
    for sweep in (crc.sweep_components, crc.sweep_networks):
        there, here = sweep(cohort, scheduler=cluster.address), sweep(cohort, jobs=1)
        pd.testing.assert_frame_equal(
            *(table.drop(columns=TIMES, errors="ignore") for table in (there, here)), check_exact=True
        )


def test_the_command_line_uses_the_cluster(cluster, crc_cli, tmp_path):
    patients().to_csv(tmp_path / "cohort.csv", index=False)
    compare = ["compare", tmp_path / "cohort.csv", "--outcome", "Diagnosis", "--algorithms", "lda,ecp"]
    command = [*CRC, *compare, "--scheduler", cluster.address, "-o", tmp_path / "there.csv"]
    assert subprocess.run(command, env=cluster.env, timeout=120).returncode == 0
    there = pd.read_csv(tmp_path / "there.csv")
    pd.testing.assert_frame_equal(there.drop(columns=TIMES), crc_cli(*compare).table.drop(columns=TIMES))
    without_keys = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert without_keys.returncode == 2 and "certificates" in without_keys.stderr
    assert "Traceback" not in without_keys.stderr


def test_a_failure_is_reported_without_the_patients_values(cluster):
    with pytest.raises(InputError, match=r"failed on a worker \(ValueError\)\.$"):
        list(run_tasks([partial(float)], "ZX-4471", None, cluster.address))
    assert "ZX-4471" not in cluster.log.read_text(encoding="utf-8")


def test_other_versions_on_the_workers_are_refused(cluster, monkeypatch):
    ours = on_cluster._versions() | {"numpy": "1.0"}
    monkeypatch.setattr(on_cluster, "_versions", lambda: ours)
    with pytest.raises(InputError, match=r"A worker has numpy .*, not 1\.0"):
        crc.evaluate(labelled(patients()), "lda", scheduler=cluster.address)


def test_killing_a_worker_midway_changes_no_result(cluster):
    cohort, keys = labelled(patients()), ["logistic", "ecp", "cnn", "forest", "auto"]
    doomed, lost = cluster.workers[0], []

    def kill(done, total, step):
        if done == 6:
            workers = cluster.client.scheduler_info()["workers"]
            address = next(address for address, worker in workers.items() if worker["name"] == 0)
            lost.extend(cluster.client.processing()[address])
            doomed.kill()

    there = crc.evaluate(cohort, keys, scheduler=cluster.address, on_progress=kill)
    assert lost and doomed.poll() is not None and len(cluster.client.nthreads()) == 1
    here = crc.evaluate(cohort, keys, jobs=1)
    pd.testing.assert_frame_equal(there.predictions, here.predictions, check_exact=True)


def test_a_cluster_without_workers_or_scheduler_gives_a_message(tmp_path, monkeypatch):
    monkeypatch.setattr(on_cluster, "_SECONDS_WITHOUT_WORKERS", 2)
    monkeypatch.setattr(on_cluster, "_SECONDS_TO_CONNECT", 2)
    with running(tmp_path, 0) as empty:
        with pytest.raises(InputError, match="no worker"):
            crc.evaluate(labelled(patients()), "lda", scheduler=empty.address)
        empty.scheduler.kill()
        with pytest.raises(InputError, match="No Dask scheduler answers"):
            crc.evaluate(labelled(patients()), "lda", scheduler=empty.address)


def test_losing_the_scheduler_midway_gives_a_message(cluster):
    with pytest.raises(InputError, match="was lost"):
        crc.evaluate(
            labelled(patients()),
            "helm",
            scheduler=cluster.address,
            on_progress=lambda *_: cluster.scheduler.kill(),
        )
