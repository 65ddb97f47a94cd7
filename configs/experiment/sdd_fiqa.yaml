# @package _global_
defaults:
  - pcnet

name: sdd_fiqa
model:
  _target_: faceuq.lightning_modules.SDDFIQA
