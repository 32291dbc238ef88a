from ui import state, widgets

dataset = state.get_session().dataset
widgets.title("Compare", dataset)
widgets.pending_problem()
widgets.show_pending_notice()
if dataset is None:
    widgets.needs("This page needs a cohort with each patient's outcome: at least 10 cases and 10 controls.")
else:
    from ui import compare_results, compare_setup, questions

    if questions.has_outcome(dataset):
        compare_results.show(dataset, compare_setup.running(dataset))
