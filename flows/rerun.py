"""The scheduled rerun. Copy it and make it yours."""

from pathlib import Path

from texpipe import flows  # isort: skip  (it switches Prefect's telemetry off)

from prefect import flow, get_run_logger
from prefect.states import Completed, Failed, State

CATALOGUE = Path(__file__).parents[1] / "storage" / "catalogue.yaml"


@flow(name="rerun")
def rerun(
    datasets: list[str],
    max_drop: float = 2.0,
    catalogue: str | None = None,
    store: str | None = None,
    scheduler: str | None = None,
) -> State:
    """Evaluate data sets again, and compare each with its previous run.

    Args:
        datasets: Names from the catalogue.
        max_drop: The fall in accuracy, in percentage points, past which the run says so.
        catalogue: A catalogue file. By default storage/catalogue.yaml.
        store: Where work and results are kept. By default TEXPIPE_STORE, or ~/.texpipe.
        scheduler: A dask scheduler's address. By default TEXPIPE_SCHEDULER, or a local cluster.
    """
    entries = flows.read_catalogue(catalogue or CATALOGUE)
    drops, failures = [], []
    for name in datasets:
        # Prefect formats a run's name.
        evaluate = flows.evaluate.with_options(
            flow_run_name=name.replace("{", "{{").replace("}", "}}")
        )
        try:
            results = evaluate(**entries.arguments(name), store=store, scheduler=scheduler)
            drops += flows.report_change(results, max_drop)
        # One broken data set must not cost the others their results.
        except Exception as error:
            get_run_logger().error("%s failed: %s", name, error)
            failures.append(f"{name} failed: {error}")
    if failures:
        return Failed(message=" ".join(failures + drops))
    return Completed(name="AccuracyDropped", message=" ".join(drops)) if drops else Completed()
