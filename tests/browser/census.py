"""`crc`, with a thread that writes down what the process holds whenever a file named "count" appears."""

import gc
import json
import sys
import threading
import time
from collections import Counter
from pathlib import Path

from crc_core.cli import main

HOLDERS = ("Cohort", "Assessment", "Evaluation", "Source", "UploadedFile", "UploadedFileRec", "MemoryFile")


def answer():
    while True:
        time.sleep(0.05)
        if Path("count").exists():
            Path("counted").write_text(json.dumps(census()), encoding="utf-8")
            Path("count").unlink()


def census():
    held = (thing for thing in gc.get_objects() if type(thing).__name__ in HOLDERS)
    # The logo and the icon are stored as files too.
    return Counter(type(t).__name__ for t in held if not getattr(t, "mimetype", "").startswith("image/"))


if __name__ == "__main__":
    threading.Thread(target=answer, daemon=True).start()
    sys.exit(main())
