"""The commands and their options."""

from typing import Annotated, Any

import typer
from typer import Argument, Option

import texpipe
from texpipe.cli.running import run
from texpipe.cli.terminal import harmless, show

app = typer.Typer(
    help="Texture classification: an accuracy that you can trust, from labelled images.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)

Source = Annotated[str, Argument(help="A folder of class folders, a manifest CSV, or an archive.")]
SavedModel = Annotated[str, Argument(help="A model from `texpipe train`.")]
Out = Annotated[str | None, Option(metavar="R.zarr", help="Also write the results here.")]
Store = Annotated[
    str | None,
    Option(metavar="URL", help="Where work is kept. Default: TEXPIPE_STORE, or ~/.texpipe."),
]
Scheduler = Annotated[
    str | None,
    Option(metavar="ADDRESS", help="A dask scheduler. Default: TEXPIPE_SCHEDULER, or run here."),
]
Workers = Annotated[int | None, Option(metavar="N", help="Local threads. Default: every core.")]
Config = Annotated[str | None, Option(metavar="FILE", help="Settings in YAML, JSON or TOML.")]
Assignments = Annotated[
    list[str] | None,
    Option(
        "--set", metavar="KEY=VALUE", help="A setting, such as jet-texton.k=12; k=6,12 sweeps it."
    ),
]


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"texpipe {version('texpipe')}")
        raise typer.Exit


@app.callback()
def _before_any_command(
    version: Annotated[
        bool, Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    pass


@app.command()
def evaluate(
    source: Source,
    method: Annotated[list[str] | None, Option(help="A method; may be repeated.")] = None,
    splits: Annotated[int | None, Option(help="Repeats or folds. Default: 10 repeats.")] = None,
    train_per_class: Annotated[
        str | None,
        Option(metavar="L", help="Training images a class, or several: 5,10. Default: half."),
    ] = None,
    seed: Annotated[int | None, Option(help="Seed of the splits and the learning.")] = None,
    protocol: Annotated[
        str | None, Option(help="holdout (the default), kfold or leave-one-group-out.")
    ] = None,
    select: Annotated[
        bool, Option("--select", help="Choose among swept values inside each training set.")
    ] = False,
    out: Out = None,
    store: Store = None,
    scheduler: Scheduler = None,
    workers: Workers = None,
    config: Config = None,
    assignments: Assignments = None,
) -> None:
    """Measure accuracy over repeated splits."""
    _evaluate(**locals())


@app.command()
def demo(
    out: Out = None,
    store: Store = None,
    scheduler: Scheduler = None,
    workers: Workers = None,
    config: Config = None,
    assignments: Assignments = None,
) -> None:
    """Evaluate a small built-in set of textures."""
    arguments = dict(locals())
    from texpipe.images.demo import DEMO_SETTINGS, DEMO_SOURCE

    _evaluate(source=DEMO_SOURCE, defaults={} if config else DEMO_SETTINGS, **arguments)


@app.command()
def train(
    source: Source,
    model: Annotated[str, Option(metavar="PATH", help="Where to save the model.")],
    method: Annotated[str | None, Option(help="Default: jet-covariance.")] = None,
    seed: Annotated[int | None, Option(help="Seed of the learning.")] = None,
    store: Store = None,
    scheduler: Scheduler = None,
    workers: Workers = None,
    config: Config = None,
    assignments: Assignments = None,
) -> None:
    """Fit a method on all the images, and save the model."""
    trained = run("train", **locals())
    from texpipe.reporting.models import model_summary

    show([*model_summary(trained), f"Model: {model}"])


@app.command()
def predict(
    model: SavedModel,
    source: Annotated[str, Argument(help="An image, a folder, a manifest CSV, or an archive.")],
    out: Annotated[str | None, Option(metavar="P.csv", help="Default: standard output.")] = None,
    only_new: Annotated[
        bool, Option("--only-new", help="Add to --out the files that it does not list yet.")
    ] = False,
    store: Store = None,
    scheduler: Scheduler = None,
    workers: Workers = None,
    config: Config = None,
    assignments: Assignments = None,
) -> None:
    """Label images with a model."""
    predictions = run("predict", **locals())
    from texpipe.reporting.models import prediction_summary
    from texpipe.reporting.summary import skipped_note
    from texpipe.store.predictions import to_csv

    if out:
        show([*prediction_summary(predictions), f"Predictions: {out}"])
    else:
        print(harmless(to_csv(predictions).replace("\r\n", "\n")), end="")
        show(skipped_note(predictions.attrs["skipped"]), stderr=True)


@app.command("map")
def map_image(
    model: SavedModel,
    image: Annotated[str, Argument(help="An image file of any size, or a zarr dataset.")],
    out: Annotated[str, Option(metavar="M.zarr", help="Where to write the map.")],
    overlay: Annotated[
        str | None, Option(metavar="PNG", help="The picture. Default: M.overlay.png.")
    ] = None,
    window: Annotated[
        int | None, Option(help="In pixels. Default: the size of the training images.")
    ] = None,
    step: Annotated[int | None, Option(help="Between windows. Default: half a window.")] = None,
    block: Annotated[int | None, Option(help="Side of a task; it changes no answer.")] = None,
    store: Store = None,
    scheduler: Scheduler = None,
    workers: Workers = None,
    config: Config = None,
    assignments: Assignments = None,
) -> None:
    """Label every part of one large image."""
    found = run("map", **locals())
    from texpipe.reporting.models import map_summary

    show([*map_summary(found), f"Map: {out}", f"Overlay: {found.attrs['overlay']}"])


@app.command()
def report(
    results: Annotated[
        list[str], Argument(help="Results: paths, runs' ids, or data sets for their newest runs.")
    ],
    out: Annotated[
        str, Option(metavar="R.html", help="Where to write the report.")
    ] = "report.html",
    store: Store = None,
) -> None:
    """Write one HTML file that needs no network."""
    show([f"Report: {run('report', **locals())}"])


@app.command()
def ingest(
    source: Source,
    store: Store = None,
    scheduler: Scheduler = None,
    workers: Workers = None,
    config: Config = None,
    assignments: Assignments = None,
) -> None:
    """Decode images into the store, and say what was understood."""
    images = run("ingest", **locals())
    from texpipe.reporting.summary import ingest_summary

    show(ingest_summary(images))


@app.command()
def runs(store: Store = None) -> None:
    """List the runs that the store keeps."""
    from texpipe.reporting.summary import runs_summary

    show(runs_summary(texpipe.runs(store=store)))


@app.command()
def gc(store: Store = None) -> None:
    """Free cached work. Results are kept."""
    print(f"Freed {texpipe.gc(store=store) / 1e6:,.1f} MB.")


def _evaluate(**arguments: Any) -> None:
    results = run("evaluate", **arguments)
    from texpipe.reporting.summary import evaluation_summary

    show(evaluation_summary(results))
