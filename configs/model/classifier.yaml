_target_: faceuq.lightning_modules.FaceClassifier
backbone: ${budget.classifier.backbone} # any timm model
pretrained: ${budget.pretrained}
embedding_size: ${budget.classifier.embedding_size}
dropout: ${budget.classifier.dropout}
loss: ${budget.classifier.loss} # softmax or arcface
scale: ${budget.classifier.scale}
margin: ${budget.classifier.margin}
seed: ${seed}
optimization:
  optimizer: ${budget.optimizer} # sgd or adamw
  lr: ${budget.lr}
  weight_decay: ${budget.weight_decay}
  schedule: ${budget.schedule} # plateau or cosine
  patience: 2
