defaults:
  - base

_target_: faceuq.datamodules.Embeddings
path: ???
pairs: null
protocol: pairs # or search
