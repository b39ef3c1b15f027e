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

  - name: on-demand
    description: Train a model on one source. Give `source` and `model`.
    entrypoint: texpipe.flows.train
    work_pool:
      name: texpipe

  - name: on-demand
    description: Label images. Give `model`, `source` and `out`.
    entrypoint: texpipe.flows.predict
    work_pool:
      name: texpipe

  - name: on-demand
    description: Map one large image. Give `model`, `image` and `out`.
    entrypoint: texpipe.flows.map
    work_pool:
      name: texpipe

  - name: incoming
    description: Label the images that are new in a folder.
    entrypoint: flows/label_new.py:label_new
    work_pool:
      name: texpipe
    # Put your own paths here, and make the schedule active.
    parameters:
      model: ~/texpipe/model.zarr
      folder: ~/texpipe/incoming
      out: ~/texpipe/labels.csv
    schedules:
      - slug: every-ten-minutes
        interval: 600
        active: false
    concurrency_limit:
      limit: 1
      collision_strategy: CANCEL_NEW

  - name: on-demand
    description: Run both papers' experiments on the data sets that exist. Give `out`.
    entrypoint: flows/papers.py:papers
    work_pool:
      name: texpipe
