defaults:
  - base

_target_: faceuq.datamodules.RecordIO
root: ??? # a .rec file, or the folder of train.rec
