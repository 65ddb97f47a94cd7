backbone: ${budget.quality_backbone} # any timm model
seen_size: ${budget.quality_size} # larger crops are reduced to this many pixels; null: none are
shallow: ${budget.quality_shallow} # leave out the stages past stride 16
pretrained: ${budget.pretrained}
strangers: ${budget.strangers} # PCNet lowers a score by its faces' likeness to so many others; 0 is the paper's way
seed: ${seed}
optimization:
  optimizer: ${budget.optimizer} # sgd or adamw
  lr: ${budget.quality_lr}
  weight_decay: ${budget.weight_decay}
  schedule: ${budget.schedule} # plateau or cosine
  patience: 2
