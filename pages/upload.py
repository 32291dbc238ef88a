from ui import layers, state, widgets
from ui.upload import drop_zones

session = state.get_session()
widgets.title("Upload", session.dataset)
drop_zones.show_drop_zones(session)
widgets.pending_problem()

if session.pending or session.dataset or session.undo_point:
    from ui.upload import details, file_list, summary

    file_list.show_pending_change(session)
    file_list.show_files(session)
    if session.dataset and not session.pending:
        summary.show_summary(session, session.dataset)
        details.show_details(session, session.dataset)
layers.add_more(session)
