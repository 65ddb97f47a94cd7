defaults:
  - base

_target_: faceuq.datamodules.IJB
root: ???
release: ijbc
protocol: sets # or covariate
