"""Every feature beside its peer, then at three sizes through Python, the command line and a browser."""

import subprocess
import sys

for benchmark in ("product", "dashboard", "intake", "networks", "algorithms speed", "sizes"):
    print(f"\n== {benchmark}", flush=True)
    subprocess.run([sys.executable, "-m", *f"benchmarks.{benchmark}".split()], check=True)
