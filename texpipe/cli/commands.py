"""The commands and their options."""

import os
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

import texpipe
from texpipe.errors import TexpipeError

app = typer.Typer(
    help="Texture classification: an accuracy that you can trust, from labelled images.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

Source = Annotated[str, Argument(help="A folder of class folders, a manifest CSV, or an archive.")]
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
    Option("--set", metavar="KEY=VALUE", help="One setting, such as jet-texton.sigma=0.5."),
]


@app.command()
def evaluate(
    source: Source,
    method: Annotated[list[str] | None, Option(help="A method; may be repeated.")] = None,
    splits: Annotated[int | None, Option(help="Repeats or folds. Default: 10 repeats.")] = None,
    train_per_class: Annotated[
        int | None, Option(metavar="L", help="Training images a class. Default: half.")
    ] = None,
    seed: Annotated[int | None, Option(help="Seed of the splits and the learning.")] = None,
    protocol: Annotated[
        str | None, Option(help="holdout (the default), kfold or leave-one-group-out.")
    ] = None,
    out: Out = None,
    store: Store = None,
    scheduler: Scheduler = None,
    workers: Workers = None,
    config: Config = None,
    assignments: Assignments = None,
) -> None:
    """Measure accuracy over repeated splits."""
    _evaluate(
        source,
        method=method or None,
        splits=splits,
        train_per_class=train_per_class,
        seed=seed,
        protocol=protocol,
        out=out,
        store=store,
        scheduler=scheduler,
        workers=workers,
        config=config,
        settings=_settings(assignments),
    )


@app.command()
def demo(
    out: Out = None,
    store: Store = None,
    scheduler: Scheduler = None,
    workers: Workers = None,
    config: Config = None,
    assignments: Assignments = None,
) -> None:
    """Evaluate a small built-in set of photographs and generated textures."""
    from texpipe.images.demo import DEMO_SETTINGS, DEMO_SOURCE

    _evaluate(
        DEMO_SOURCE,
        out=out,
        store=store,
        scheduler=scheduler,
        workers=workers,
        config=config,
        settings=({} if config else DEMO_SETTINGS) | _settings(assignments),
    )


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
    from texpipe.cli.terminal import show, showing_progress
    from texpipe.report.summary import ingest_summary

    with showing_progress():
        images = texpipe.ingest(
            source,
            store=store,
            scheduler=scheduler,
            workers=workers,
            config=config,
            settings=_settings(assignments),
        )
    show(ingest_summary(images))


@app.command()
def runs(store: Store = None) -> None:
    """List the runs that the store keeps."""
    from texpipe.cli.terminal import show
    from texpipe.report.summary import runs_summary

    show(runs_summary(texpipe.runs(store=store)))


@app.command()
def gc(store: Store = None) -> None:
    """Free cached work. Results are kept."""
    print(f"Freed {texpipe.gc(store=store) / 1e6:,.1f} MB.")


def _settings(assignments: list[str] | None) -> dict[str, str]:
    pairs = [assignment.partition("=") for assignment in assignments or []]
    if bare := [key for key, equals, _ in pairs if not equals]:
        raise TexpipeError(f"--set takes KEY=VALUE, not '{bare[0]}'.")
    return {key: value.strip() for key, _, value in pairs}


def _evaluate(source: str, **arguments: Any) -> None:
    from texpipe.cli.terminal import show, showing_progress
    from texpipe.locations import refuse_credentials
    from texpipe.report.summary import evaluation_summary

    # Prefect would record a password in a URL before the flow could refuse it.
    for value in (source, *arguments.values()):
        if isinstance(value, str):
            refuse_credentials(value)
    # Prefect's log goes to its UI; the terminal has the progress and the summary.
    os.environ.setdefault("PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL", "CRITICAL")
    # Importing Prefect takes a second, so first see whether it can have been configured at all.
    home = Path(os.environ.get("PREFECT_HOME", "~/.prefect")).expanduser()
    files = home / "profiles.toml", Path("prefect.toml")
    configured = os.environ.get("PREFECT_API_URL") or any(file.exists() for file in files)
    in_prefect = configured and texpipe.flows.api_is_ready()
    with showing_progress():
        results = (texpipe.flows.evaluate if in_prefect else texpipe.evaluate)(source, **arguments)
    show(evaluation_summary(results))
