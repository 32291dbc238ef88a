import os
import time

from crc_core.workers import start_workers


def test_a_worker_that_loads_a_large_library_is_kept():
    pool = start_workers(1)
    worker = pool.submit(os.getpid).result()
    try:
        pool.submit(exec, "import sys; sys.ballast = b'x' * 400_000_000").result()
        pool.submit(time.sleep, 1.1).result()  # loky looks once a second
        assert pool.submit(os.getpid).result() == worker
    finally:
        pool.shutdown()
