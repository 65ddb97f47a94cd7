defaults:
  - base

_target_: faceuq.datamodules.IJB
root: ???
release: ijbc
protocol: sets # or covariate, or search
prefer: folders # or flat: which of NIST's two layouts to read where both are there
