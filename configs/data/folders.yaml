defaults:
  - base

_target_: faceuq.datamodules.Folders
root: ??? # holds a folder per person
protocol: pairs # or search
