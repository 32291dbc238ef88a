import streamlit as st

from ui import assessing, guard, hand_entry, model_panel, patient_list, state, widgets

BY_HAND = "Enter one by hand"

session = state.get_session()
dataset = session.dataset
widgets.title("Patients", None if st.session_state.get("patients tab") == BY_HAND else dataset)
widgets.pending_problem()
widgets.show_pending_notice()
model_panel.collect_trained(session)
model = assessing.current_model(session)
model_panel.describe(session, model)

listed, by_hand, about = st.tabs(["List", BY_HAND, "Model"], key="patients tab", on_change="rerun")
if by_hand.open:
    with by_hand:
        if guard.is_demo():
            st.info("The demonstration takes no patients of yours. Change a sample patient's values instead.")
        else:
            hand_entry.show(session, model)
elif about.open:
    with about:
        model_panel.show(session, model)
else:
    with listed:
        if dataset is None:
            widgets.needs("This page needs a file of patients, with at least each one's age and FIT result.")
        elif (assessment := assessing.assess(dataset, model)) is not None:
            patient_list.show(dataset, assessment)
