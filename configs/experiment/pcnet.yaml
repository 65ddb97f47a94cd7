# @package _global_
# Without recognizer=, a teacher is first trained on each half of the people.
defaults:
  - /model: quality
  - /model@teacher: classifier

name: pcnet
product: ${name}.safetensors
model:
  _target_: faceuq.lightning_modules.PCNet
