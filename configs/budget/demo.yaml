# About a minute on two cores, for generated faces. Nothing is downloaded.
defaults:
  - small

steps: 500
teacher_steps: ${budget.steps}
validate_every_steps: 250
checkpoint_every: 250
degradation: 0.1
degrade_teachers: true
augmentation: 0.0
pretrained: false
lr: 1.0e-2
quality_lr: 2.0e-3
quality_backbone: test_resnet
quality_shallow: false
classifier: {backbone: test_resnet, embedding_size: 128, dropout: 0.1}
