name: texpipe

# With no `pull` steps, runs use the folder that these were deployed from.
deployments:
  - name: on-demand
    description: Evaluate one source.
    entrypoint: texpipe.flows.evaluate
    work_pool:
      name: texpipe
    parameters:
      source: texpipe:demo

  - name: nightly
    description: Evaluate data sets from the catalogue again, and compare with their previous runs.
    entrypoint: flows/rerun.py:rerun
    work_pool:
      name: texpipe
    parameters:
      datasets: [demo]
    schedules:
      - slug: nightly
        cron: 0 2 * * *
        timezone: UTC
    # A run that finds the last one still going is cancelled, so that runs never pile up.
    concurrency_limit:
      limit: 1
      collision_strategy: CANCEL_NEW
