# @package _global_
defaults:
  - pcnet

name: qnet
model:
  _target_: faceuq.lightning_modules.QNet
