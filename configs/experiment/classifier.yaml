# @package _global_
defaults:
  - /model: classifier

name: classifier
product: recognizer.safetensors
job:
  _target_: faceuq.workflows.training.train_classifier
data:
  per_person: 2
