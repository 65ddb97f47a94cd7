defaults:
  - base

_target_: faceuq.datamodules.PairList
pairs: ??? # a table with the columns reference, probe and mated
root: null # null: the table's folder
