defaults:
  - base

_target_: faceuq.datamodules.Synthetic
split: ${split} # train, calibration or test; no person is in two
people: 400
images: 8
size: 64
root: null # null: the cache
crop: {kind: landmarks, size: "${data.size}"}
protocol: pairs # or search
