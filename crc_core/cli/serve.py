"""Starts the dashboard."""

import os
import sys
from pathlib import Path

from crc_core.notes import InputError

_PACKAGE = Path(__file__).resolve().parent.parent


def serve(host: str | None, port: int | None, demo: bool) -> None:
    from streamlit.web import cli

    if port is not None and not 0 < port < 2**16:
        raise InputError(f"The port must lie between 1 and 65535, not {port}.")
    # A wheel carries the dashboard inside the package; a checkout has it beside.
    folder = _PACKAGE / "_app" if (_PACKAGE / "_app").is_dir() else _PACKAGE.parent
    if demo:
        os.environ["CRC_DEMO"] = "1"
    options = {"--server.address": host, "--server.port": port}
    given = [f"{name}={value}" for name, value in options.items() if value is not None]
    sys.argv = ["streamlit", "run", str(folder / "app.py"), *given]
    cli.main(prog_name="streamlit")
