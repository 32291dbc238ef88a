"""The command line's grammar. An option that is not given is not passed on, so defaults live in the API."""

from argparse import SUPPRESS, ArgumentParser, ArgumentTypeError
from collections.abc import Callable
from pathlib import Path

from crc_core.catalog import ALGORITHMS, OPTIONS

_SETTING = "screening, primary-care, referred, cohort (as in the training data), or a prevalence such as 0.02"
_MODEL = 'a .crcmodel file, or "reference"'


def parser() -> ArgumentParser:
    top = ArgumentParser("crc", description="Colorectal-cancer risk from a spreadsheet of exam reports.")
    commands = top.add_subparsers(dest="command", required=True)

    def command(name: str, text: str, *parents: ArgumentParser) -> ArgumentParser:
        return commands.add_parser(
            name, help=text, description=text, parents=parents, argument_default=SUPPRESS
        )

    app = command("app", "Open the dashboard.")
    app.add_argument("--port", type=int, default=None)
    app.add_argument("--host", default=None, help="the address to listen on (default: this computer only)")
    app.add_argument("--demo", action="store_true", default=False, help="sample data only, with no uploads")

    shared, study = _shared(), _study()
    command("check", "Show the table as it was understood.", shared)

    predict = command("predict", "Give each patient a risk, a band, flags and a next step.", shared)
    predict.add_argument("--model", default="reference", help=f"{_MODEL} (the default)")
    predict.add_argument("--setting", help=_SETTING)
    predict.add_argument("--threshold", help="the risk to refer at, such as 0.03 or 3%%")
    predict.add_argument("--fit-cutoff", type=float, help="a screening programme's FIT cut-off, in ug/g")

    compare = command("compare", "Measure algorithms on held-out patients.", shared, study)
    compare.add_argument("--algorithms", type=_list, help=f"all, or some of: {', '.join(ALGORITHMS)}")
    compare.add_argument("--baselines", action="store_true", help="add logistic regression and FIT alone")
    compare.add_argument("--by-layer", action="store_true", help="each layer alone beside all together")
    compare.add_argument("--report", type=Path, metavar="FILE.html", help="also write a study report")

    features = command("features", "Rank the features, or factorise them.", shared)
    features.add_argument("--method", choices=["relief", "entropy", "spca", "consensus", "nmf"])
    features.add_argument("-k", "--components", dest="k", type=int, help="for nmf")
    features.add_argument("--resamples", type=int, help="for relief: adds the spread and the chance level")

    train = command(
        "train", "Evaluate one algorithm, fit it on all patients, and save it to -o.", shared, study
    )
    train.add_argument("--algorithm", help=f"one of: {', '.join(ALGORITHMS)}")
    train.add_argument("--setting", help=f"stored in the model: {_SETTING}")

    validate = command("validate", "Check a model, or a column of risks, on labelled patients.", shared)
    source = validate.add_mutually_exclusive_group(required=True)
    source.add_argument("--model", help=_MODEL)
    source.add_argument("--risk-column", metavar="COLUMN")
    validate.add_argument("--setting", help=_SETTING)
    validate.add_argument("--threshold", help="the risk from which a patient counts as positive")
    validate.add_argument("--recalibrate", type=Path, metavar="M.crcmodel", help="save a recalibrated model")

    for saving in (train, validate):
        saving.add_argument(
            "--allow-patient-rows", action="store_true", help="save even a model that holds patients' results"
        )

    sweep = command("sweep", "Try ECP with 1 to 50 components, or ten Levenberg-Marquardt networks.", shared)
    sweep.add_argument("--of", choices=["ecp", "mlp_lm"], required=True)
    sweep.add_argument("--target", choices=["outcome", "index"], help="what mlp_lm learns")

    for long in (compare, train, sweep):
        long.add_argument("--scheduler", metavar="ADDRESS", help="a Dask cluster; patient data travels to it")
    return top


def _shared() -> ArgumentParser:
    shared = ArgumentParser(add_help=False, argument_default=SUPPRESS)
    shared.add_argument(
        "files", type=Path, nargs="+", metavar="FILE", help="workbooks or tables, joined by patient"
    )
    shared.add_argument("-o", "--output", type=Path, metavar="FILE", help="write to a file, not the screen")
    shared.add_argument("--seed", type=_seed, metavar="N")
    shared.add_argument(
        "--jobs", type=int, metavar="N", help="cores to use (default: all, if the work is long)"
    )
    add = shared.add_argument_group("reading the file").add_argument
    add("--sheet", action="append", metavar="NAME", help="the sheet to read; several are joined (repeatable)")
    add("--outcome", metavar="COLUMN")
    add("--positive", action="append", metavar="VALUE", help="an outcome that makes a case (repeatable)")
    add("--outcome-label", metavar="TEXT", help="what a case has, if not colorectal cancer")
    add("--unit", dest="units", action="append", type=_pair(str.rpartition), metavar="VARIABLE=UNIT")
    add("--column", dest="columns", action="append", type=_pair(str.rpartition), metavar="HEADER=VARIABLE")
    add("--codes", action="append", type=_pair(str.partition), metavar="sex=1:male,2:female")
    add("--missing-codes", metavar="999,-9|none", help="the numbers that stand for a missing result")
    add("--exclude", action="append", metavar="COLUMN|GROUP")
    add("--include", action="append", metavar="COLUMN|GROUP", help="bring back what is left out by default")
    add(
        "--layer",
        dest="layers",
        action="append",
        type=_pair(str.partition),
        metavar="NAME=FILE",
        help="join an omics matrix, or with voice=FOLDER the recordings that the sheet names (repeatable)",
    )
    add("--encoding", metavar="NAME")
    add("--decimal", choices=[".", ","], metavar="MARK", help="the decimal mark: . or ,")
    add("--date-order", choices=["day-first", "month-first"])
    add("--exam-date", metavar="today|YYYY-MM-DD", help="for a sheet with birth dates but no exam dates")
    add("--as-of", metavar="today|YYYY-MM-DD", help="use nothing later than this day (for predict, today)")
    add("--valid-months", type=int, metavar="N", help="for how long a result is current (default: 12)")
    return shared


def _study() -> ArgumentParser:
    study = ArgumentParser(add_help=False, argument_default=SUPPRESS)
    study.add_argument(
        "--protocol", help="5-fold (or any other number), repeated, 70/10/20, 60/20/20, holdout, site"
    )
    study.add_argument("--option", dest="options", action="extend", type=_list, help=", ".join(OPTIONS))
    return study


def _seed(text: str) -> int:
    if not text.isdecimal() or int(text) >= 2**32:
        raise ArgumentTypeError(f"the seed must be a whole number from 0 to {2**32 - 1}")
    return int(text)


def _list(text: str) -> list[str]:
    return [part.strip() for part in text.split(",") if part.strip()]


def _pair(split: Callable[[str, str], tuple[str, str, str]]) -> Callable[[str], tuple[str, str]]:
    def parse(text: str) -> tuple[str, str]:
        name, _, value = split(text, "=")
        if not name or not value:
            raise ArgumentTypeError(f'"{text}" needs a name, then =, then a value')
        return name.strip(), value.strip()

    return parse
