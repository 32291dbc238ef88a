from ui import state, widgets

dataset = state.get_session().dataset
widgets.title("Features", dataset)
widgets.pending_problem()
widgets.show_pending_notice()
if dataset is None:
    widgets.needs(
        "This page needs a file of exam reports. With an outcome column it also shows what matters."
    )
else:
    from ui import feature_views

    feature_views.show(dataset)
