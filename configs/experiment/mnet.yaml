# @package _global_
defaults:
  - pcnet

name: mnet
model:
  _target_: faceuq.lightning_modules.MNet
