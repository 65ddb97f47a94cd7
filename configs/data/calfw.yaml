defaults:
  - base

_target_: faceuq.datamodules.CrossLFW
root: ???
pairs: null
