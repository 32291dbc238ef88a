"""Each command passes its arguments to the public API and returns the table to print."""

import hashlib
import sys
from argparse import Namespace
from pathlib import Path
from typing import Any

import pandas as pd

import crc_core as crc
from crc_core.catalog import ALGORITHMS, DEFAULT
from crc_core.cli.console import progress, say, show_notes
from crc_core.cohort import Cohort
from crc_core.model_file import write_atomically
from crc_core.notes import InputError
from crc_core.reports.tables import to_csv, to_csv_file, to_xlsx

_WHERE = ("jobs", "scheduler")
_STUDY = ("protocol", "options", "seed", *_WHERE)
_WRITERS = {".csv": to_csv_file, ".xlsx": to_xlsx}


def run(arguments: Namespace) -> None:
    _check_targets(arguments)
    today = {"as_of": "today"} if arguments.command == "predict" else {}
    cohort = crc.read_cohort(arguments.files, **today | _reading(arguments), on_progress=progress(delay=2.0))
    show_notes(cohort.notes, everything=arguments.command == "check")
    for question in cohort.questions:
        say(f"Open question: {question.text} Use {question.option}.")
    if cohort.synthetic:
        say("These patients are synthetic: the results say nothing about real people.")
    table = _COMMANDS[arguments.command](cohort, arguments)
    if "output" in arguments and arguments.command != "train":
        write_atomically(arguments.output, _WRITERS[arguments.output.suffix.lower()](table))
    else:
        sys.stdout.buffer.write(to_csv(table).encode())
        sys.stdout.flush()


def _predict(cohort: Cohort, arguments: Namespace) -> pd.DataFrame:
    model = crc.load_model(arguments.model)
    assessment = model.assess(cohort, **_given(arguments, "setting", "threshold", "fit_cutoff"))
    say(f"{model.card.name}, for {model.card.outcome}. {model.card.validation}")
    say(f"Setting: {assessment.setting}.")
    show_notes(assessment.notes)
    return assessment.table


def _compare(cohort: Cohort, arguments: Namespace) -> pd.DataFrame:
    from crc_core.study import checks, verdict

    show_notes([checks.sample_size(cohort)])
    settings = _given(arguments, "algorithms", "baselines", *_STUDY)
    if "by_layer" in arguments and not cohort.layers:
        raise InputError("--by-layer needs a layer. Add one with --layer NAME=FILE.")
    # A report always has the baselines, though the table has only the algorithms that were asked for.
    reported = settings | {"baselines": True} if "report" in arguments else settings
    evaluation = crc.evaluate(cohort, **reported, on_progress=progress())
    for key, reason in evaluation.failures.items():
        say(f"Warning: no result for {key}. {reason}")
    say(verdict.verdict(evaluation))
    shortcuts = checks.shortcuts(cohort, evaluation.study.seed)
    show_notes(checks.shortcut_notes(shortcuts))
    if "report" in arguments:
        from crc_core.reports.study import Origin, study_report

        digests = {path.name: hashlib.sha256(path.read_bytes()).hexdigest() for path in arguments.files}
        report = study_report(evaluation, Origin(digests, _reading(arguments)), shortcuts)
        write_atomically(arguments.report, report.encode())
    if "by_layer" in arguments:
        return crc.compare_layers(evaluation, **_given(arguments, *_WHERE), on_progress=progress())
    summary, named = evaluation.summary(), settings.get("algorithms")
    if named and "baselines" not in settings:
        return summary[summary["algorithm"].isin(ALGORITHMS if named == ["all"] else named)]
    return summary


def _features(cohort: Cohort, arguments: Namespace) -> pd.DataFrame:
    if getattr(arguments, "method", None) == "nmf":
        return crc.factorize(cohort, **_given(arguments, "k", "seed")).h
    return crc.rank_features(
        cohort, **_given(arguments, "method", "resamples", "seed"), on_progress=progress()
    )


def _train(cohort: Cohort, arguments: Namespace) -> pd.DataFrame:
    from crc_core.model import check_saveable, check_trainable

    key, consent = getattr(arguments, "algorithm", DEFAULT), _given(arguments, "allow_patient_rows")
    check_trainable(cohort, **_given(arguments, "setting"))
    check_saveable(key in crc.ALGORITHMS and crc.ALGORITHMS[key].keeps_rows, **consent)
    evaluation = crc.evaluate(cohort, [key], **_given(arguments, *_STUDY), on_progress=progress())
    model = crc.train(evaluation, key, **_given(arguments, "setting"))
    model.save(arguments.output, **consent)
    say(f"Saved {arguments.output}. {model.card.validation} {model.card.caution}".strip())
    return evaluation.summary()


def _validate(cohort: Cohort, arguments: Namespace) -> pd.DataFrame:
    model = crc.load_model(arguments.model) if "model" in arguments else None
    validation = crc.validate(cohort, model, **_given(arguments, "risk_column", "setting", "threshold"))
    show_notes(validation.notes)
    if "recalibrate" in arguments:
        recalibrated = validation.recalibrate(**_given(arguments, "setting"))
        recalibrated.save(arguments.recalibrate, **_given(arguments, "allow_patient_rows"))
        say(f"Saved {arguments.recalibrate}. The table describes the model before recalibration.")
    return validation.summary()


def _sweep(cohort: Cohort, arguments: Namespace) -> pd.DataFrame:
    settings = _given(arguments, "seed", *_WHERE)
    if arguments.of == "ecp":
        return crc.sweep_components(cohort, **settings, on_progress=progress())
    return crc.sweep_networks(cohort, **_given(arguments, "target"), **settings, on_progress=progress())


_COMMANDS = {
    "check": lambda cohort, _: cohort.table(),
    "predict": _predict,
    "compare": _compare,
    "features": _features,
    "train": _train,
    "validate": _validate,
    "sweep": _sweep,
}


def _reading(arguments: Namespace) -> dict[str, Any]:
    listed = _given(arguments, "units", "columns", "codes", "layers")
    pairs = {name: dict(items) for name, items in listed.items()}
    if len(pairs.get("layers", ())) < len(listed.get("layers", ())):
        raise InputError("Two layers have the same name. Give each its own.")
    meaning = _given(arguments, "sheet", "outcome", "positive", "outcome_label", "exclude", "include")
    return (
        pairs
        | meaning
        | _given(arguments, "encoding", "decimal", "date_order", "missing_codes")
        | _given(arguments, "exam_date", "as_of", "valid_months")
    )


def _given(arguments: Namespace, *names: str) -> dict[str, Any]:
    return {name: getattr(arguments, name) for name in names if name in arguments}


def _check_targets(arguments: Namespace) -> None:
    """Refuse a file that cannot or must not be written before the slow part, not after it."""
    training = arguments.command == "train"
    if training and "output" not in arguments:
        raise InputError("Name the model file to write, as in -o clinic.crcmodel.")
    endings = {
        "output": [".crcmodel"] if training else [*_WRITERS],
        "report": [".html"],
        "recalibrate": [".crcmodel"],
    }
    read = [
        *arguments.files,
        *_given(arguments, "model").values(),
        *dict(getattr(arguments, "layers", ())).values(),
    ]
    sources = [Path(source) for source in read if Path(source).exists()]
    for name, path in _given(arguments, *endings).items():
        if path.suffix.lower() not in endings[name]:
            raise InputError(f'"{path}" must end in {" or ".join(endings[name])}.')
        if not path.parent.is_dir():
            raise InputError(f'There is no folder "{path.parent}" to write into.')
        if path.exists() and any(path.samefile(source) for source in sources):
            raise InputError(f'Writing to "{path}" would overwrite what is being read. Choose another name.')
