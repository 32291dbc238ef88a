"""Install CRC Risk into .venv once, then run it.

python3 start.py          open the dashboard
python3 start.py test     run the tests (further arguments go to pytest)
python3 start.py ARGS     run `crc ARGS`
"""

import hashlib
import os
import signal
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
PYTHON = VENV / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
OLDEST = (3, 14)


def venv_works() -> bool:
    check = [str(PYTHON), "-c", f"import sys, pip; sys.exit(sys.version_info < {OLDEST})"]
    return PYTHON.exists() and subprocess.run(check, capture_output=True).returncode == 0


def install(with_tools: bool) -> None:
    """Run pip only if the dependency lists or the checkout's place changed since it last succeeded."""
    lists = b"".join((ROOT / name).read_bytes() for name in ("requirements.txt", "pyproject.toml"))
    wanted = hashlib.sha256(lists + os.fsencode(ROOT)).hexdigest()
    stamp = VENV / "installed.txt"
    installed = stamp.read_text("ascii").split() if stamp.exists() and PYTHON.exists() else []
    if wanted in installed and (not with_tools or "dev" in installed):
        return
    print("Installing CRC Risk into .venv. This happens once and takes a few minutes.", file=sys.stderr)
    if not venv_works():
        venv.create(VENV, clear=True, with_pip=True)
    target = ".[dev]" if with_tools else "."
    # Standard output is kept for the command's own table.
    subprocess.run([PYTHON, "-m", "pip", "install", "-e", target], cwd=ROOT, stdout=sys.stderr, check=True)
    # pip links to the checkout by its whole path, which not every locale can spell.
    packages = Path(sysconfig.get_path("purelib", "venv", {"base": str(VENV)}))
    for link in packages.glob("*crc_risk.pth"):
        link.write_text(os.path.relpath(ROOT, packages), "ascii")
    stamp.write_text(f"{wanted} dev" if with_tools else wanted, "ascii")


def main() -> int:
    if sys.version_info < OLDEST:
        print("CRC Risk needs Python 3.14 or newer: https://www.python.org/downloads/", file=sys.stderr)
        return 2
    arguments = sys.argv[1:]
    testing = arguments[:1] == ["test"]
    try:
        install(with_tools=testing)
    except subprocess.CalledProcessError:
        print("The installation failed for the reason above. Mend that and start again.", file=sys.stderr)
        return 2
    command = ["pytest", *arguments[1:]] if testing else ["crc_core", *(arguments or ["app"])]
    with subprocess.Popen([PYTHON, "-m", *command], cwd=ROOT if testing else None) as child:
        signal.signal(signal.SIGTERM, lambda *_: child.terminate())
        try:
            return child.wait()
        except KeyboardInterrupt:  # the child has had the same Ctrl+C
            return child.wait()


if __name__ == "__main__":
    sys.exit(main())
