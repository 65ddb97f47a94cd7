# @package _global_
defaults:
  - pcnet

name: cr_fiqa
model:
  _target_: faceuq.lightning_modules.CRFIQA
