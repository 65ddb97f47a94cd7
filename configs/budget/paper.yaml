# Xie et al., section 4.2. The paper gives no length, weight decay or clipping.
epochs: 30
steps: -1
teacher_steps: ${budget.steps} # of each half's classifier
validate_every_epochs: 1
validate_every_steps: null
checkpoint_every: 500 # steps
batch_size: 256
val_faces: 2000
degradation: 0.2
degrade_teachers: false # whether the two classifiers train on degraded faces too
augmentation: 0.2
pretrained: false
optimizer: sgd
schedule: plateau
lr: 0.1
quality_lr: 0.1
weight_decay: 1.0e-4
gradient_clip: 1.0 # without it, squared error diverges at a rate of 0.1
quality_backbone: resnet18
quality_size: null
quality_shallow: false
strangers: 0
classifier:
  backbone: resnet34
  head: pooled
  frozen_stages: 0
  embedding_size: 512
  dropout: 0.4
  loss: softmax
  scale: 64
  margin: null
