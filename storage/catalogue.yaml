# Data sets by name. `source` is absolute, a URL, or relative to this file, and may use ${VARIABLES}.
# Every other key is a setting, as in docs/settings.md.

demo:
  source: texpipe:demo
  method: jet-texton
  splits: 4

kth-tips:
  source: ${TEXPIPE_DATA}/kth-tips-grey
  splits: 50
  train_per_class: 40

outex13:
  source: ${TEXPIPE_DATA}/outex13.csv
  method: lstm2d

vistex54:
  source: ${TEXPIPE_DATA}/vistex54.csv
  method: lstm2d

brodatz32:
  source: ${TEXPIPE_DATA}/brodatz32
  images.tile: 128
  jet-texton.k: 15
