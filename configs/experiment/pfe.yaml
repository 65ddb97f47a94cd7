# @package _global_
name: pfe
product: ${name}.safetensors
job:
  needs_recognizer: true
model:
  _target_: faceuq.lightning_modules.PFE
  seed: ${seed}
  optimization:
    optimizer: ${budget.optimizer} # sgd or adamw
    lr: ${budget.lr}
    weight_decay: ${budget.weight_decay}
    schedule: ${budget.schedule} # plateau or cosine
    patience: 2
