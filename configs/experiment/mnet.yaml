# @package _global_
defaults:
  - pcnet

name: mnet
product: mnet.safetensors
model:
  _target_: faceuq.lightning_modules.MNet
