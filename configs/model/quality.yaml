backbone: ${budget.quality_backbone} # any timm model
pretrained: ${budget.pretrained}
seed: ${seed}
optimization:
  optimizer: ${budget.optimizer} # sgd or adamw
  lr: ${budget.quality_lr}
  weight_decay: ${budget.weight_decay}
  schedule: ${budget.schedule} # plateau or cosine
  patience: 2
