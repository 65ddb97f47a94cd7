# Minutes on two cores, starting from timm's ImageNet weights.
defaults:
  - paper

epochs: -1
steps: 400
teacher_steps: 150
validate_every_epochs: null
validate_every_steps: 200
checkpoint_every: 50
batch_size: 64
val_faces: 600
degradation: 0.7
degrade_teachers: true
pretrained: true
optimizer: adamw
schedule: cosine
lr: 1.0e-3
quality_lr: 5.0e-4
weight_decay: 0.01
classifier: {backbone: resnet18, embedding_size: 256, dropout: 0.2, loss: arcface, scale: 24, margin: 0.15}
