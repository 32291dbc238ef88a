import gc

import pandas as pd

import crc_core as crc
from crc_core.background import MOST_AT_ONCE, Job
from tests.core.cohorts import labelled, patients
from tests.processes import alive, until


def test_a_job_gives_the_direct_result_or_its_error():
    cohort = labelled(patients())
    done, refused = Job(crc.evaluate, cohort, ["lda", "tree"]), Job(crc.evaluate, cohort, "absent")
    pd.testing.assert_frame_equal(
        done.wait().result.predictions, crc.evaluate(cohort, ["lda", "tree"]).predictions
    )
    assert done.status.finished and done.status.progress[:2] == (10, 10)
    assert 'no algorithm "absent"' in str(refused.wait().error)


def test_cancelling_ends_every_worker_and_keeps_what_has_finished():
    job = Job(crc.evaluate, labelled(patients(400)), ["lda", "helm", "forest"], protocol="repeated", jobs=2)
    until(lambda: job.status.result)
    family = job.process.children(recursive=True)
    assert family
    job.cancel()
    until(lambda: not alive(family))
    assert job.status.cancelled and job.status.error is None and list(job.status.result.folds) == ["lda"]


def test_a_dropped_job_ends_and_a_killed_one_says_so():
    dropped, killed = (Job(crc.evaluate, labelled(patients()), "helm", protocol="repeated") for _ in range(2))
    process = until(lambda: dropped.process)
    dropped = None
    gc.collect()
    until(lambda: killed.process).kill()
    assert "stopped early" in str(killed.wait().error)
    until(lambda: not alive([process]))


def test_jobs_past_the_limit_wait_their_turn():
    cohort = labelled(patients())
    long = [Job(crc.evaluate, cohort, "helm", protocol="repeated") for _ in range(MOST_AT_ONCE)]
    until(lambda: all(job.process for job in long))
    withdrawn, waiting = Job(crc.evaluate, cohort, "lda"), Job(crc.evaluate, cohort, "lda")
    until(lambda: "Waiting" in waiting.status.progress[2])
    withdrawn.cancel()
    assert withdrawn.status.finished and waiting.process is None
    for job in long:
        job.cancel()
    assert list(waiting.wait().result.folds) == ["lda"] and withdrawn.process is None
