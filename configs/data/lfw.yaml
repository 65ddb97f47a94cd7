defaults:
  - base

_target_: faceuq.datamodules.LFW
root: null # null: download LFW
pairs: null # null: pairs.txt or pairs.csv in root
