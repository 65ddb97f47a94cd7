# About a minute on two cores, for generated faces. Nothing is downloaded.
defaults:
  - small

steps: 400
teacher_steps: ${budget.steps}
validate_every_steps: 200
checkpoint_every: 200
degradation: 0.1
degrade_teachers: true
augmentation: 0.0
pretrained: false
lr: 3.0e-3
quality_lr: 2.0e-3
quality_backbone: test_resnet
quality_shallow: false
classifier: {backbone: resnet10t, embedding_size: 128}
