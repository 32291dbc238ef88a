import shutil

from playwright.sync_api import expect

from tests.layers.made_up import speakers


def test_staging_from_the_example(app):
    app.lacks("omics")
    app.pick("Add more data")
    app.press("Load the multi-omics example")
    expect(app.chart("Patients by the layers")).to_be_visible()
    app.shows("Counted as cases: Stage IIIB, Stage IV")
    for name in ("methylation", "protein"):
        app.press(f"Remove {name}")
    app.lacks('Layer "protein"')

    app.go("Features")
    expect(app.chart("Heatmap of features by patient")).to_contain_text("GENE00")
    app.pick("mirna")
    expect(app.chart("Heatmap of features by patient")).to_contain_text("syn-mir-")

    app.go("Compare")
    app.press("Layers", "tab")
    expect(app.chart("AUC of each layer alone")).to_contain_text("clinical")

    app.go("Patients")
    app.press("Train a model on this cohort")
    app.shows("have the outcome: late stage (III–IV)")
    app.shows("Probability of late stage")
    app.lacks("Colonoscopy slots")


def test_a_voice_model_shows_the_spectrogram_and_no_band(app, tmp_path):
    (folder := tmp_path / "voices").mkdir()
    speakers(folder).to_csv(tmp_path / "sheet.csv", index=False)
    (folder / "s0_0.wav").write_bytes(b"damaged")
    app.upload(tmp_path / "sheet.csv")
    app.page.get_by_text("Referred").first.click()
    app.settle()
    app.pick("Add more data")
    app.shows("Its matrix")
    app.settle()
    # Scrolling closes an open menu, so the expander must have finished unfolding.
    menu = app.page.get_by_role("combobox", name="Layer")
    menu.scroll_into_view_if_needed()
    app.page.wait_for_timeout(1000)
    menu.fill("voice")
    app.press("voice", "option")
    app.shows("A zip of WAV")
    app.page.locator("input[type=file]").last.set_input_files(tmp_path / "sheet.csv")
    expect(app.page.get_by_test_id("stExpander")).to_contain_text("neither a folder nor a whole zip")
    app.page.locator("input[type=file]").last.set_input_files(shutil.make_archive(folder, "zip", folder))
    app.shows('the recording "s0_0.wav" is damaged')

    app.go("Patients")
    app.press("Model", "tab")
    app.page.get_by_role("combobox", name="Algorithm").fill("Voice, conv")
    app.press("Voice, convolutional network", "option")
    app.press("Train with this algorithm")
    app.shows("There is no evidence that voice detects colorectal cancer")
    # The tabs move when the progress bar goes, and a click in that moment is lost.
    expect(app.page.get_by_role("button", name="Save this model")).to_be_visible()
    expect(app.page.get_by_role("tab", name="List")).to_have_count(1)
    app.settle()
    app.press("List", "tab")
    expect(app.chart("Spectrogram")).to_be_visible()
    app.shows("Recording")
    app.lacks("Colonoscopy slots")
    app.press("What if", "tab")
