"""The dashboard: `streamlit run app.py`, or `crc app`."""

from pathlib import Path

import streamlit as st
from starlette.middleware import Middleware

from ui import frame, guard, housekeeping, loading, serving

ROOT = Path(__file__).resolve().parent
PAGES = {"Upload": "upload_file", "Patients": "groups", "Features": "grid_on", "Compare": "compare_arrows"}


@housekeeping.tidy_run()
def main() -> None:
    frame.open_page()
    pages = [
        st.Page(ROOT / "pages" / f"{title.lower()}.py", title=title, icon=f":material/{icon}:")
        for title, icon in PAGES.items()
    ]
    page = st.navigation(pages)
    loading.wait_for_task()
    page.run()
    frame.close_page()


# A callable, not a script: otherwise a deep link would run a file of pages/ without this one.
app = st.App(
    main, middleware=[Middleware(guard.Guard)], lifespan=serving.lifespan, on_script_error=frame.show_failure
)
