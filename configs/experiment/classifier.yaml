# @package _global_
defaults:
  - /model: classifier

name: classifier
product: recognizer.safetensors
data:
  per_person: 2
