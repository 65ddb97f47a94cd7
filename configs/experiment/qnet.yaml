# @package _global_
defaults:
  - pcnet

name: qnet
product: qnet.safetensors
model:
  _target_: faceuq.lightning_modules.QNet
