defaults:
  - base

_target_: faceuq.datamodules.Adience
root: ???
