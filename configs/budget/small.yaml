# Minutes on two cores, starting from timm's ImageNet weights.
defaults:
  - paper

epochs: -1
steps: 250
teacher_steps: 150
validate_every_epochs: null
validate_every_steps: 125
checkpoint_every: 50
batch_size: 64
val_faces: 600
degradation: ${oc.select:budget.${name}.degradation,0.7} # an experiment may have its own, below
pretrained: true
optimizer: adamw
schedule: cosine
lr: 2.0e-3
quality_lr: 2.0e-3
quality_size: 80
quality_shallow: true
strangers: 3
weight_decay: 0.01
classifier:
  backbone: resnet18
  head: flat
  frozen_stages: 2
  embedding_size: 256
  dropout: 0.2
  loss: contrastive
  scale: null
  degradation: 0.1
