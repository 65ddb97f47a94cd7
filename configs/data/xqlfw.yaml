defaults:
  - base

_target_: faceuq.datamodules.XQLFW
root: ???
pairs: null
protocol: official # or huber: all mated pairs and random impostors
