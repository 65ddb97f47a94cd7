_target_: faceuq.lightning_modules.FaceClassifier
# The network. With recognizer=, that one is fine-tuned as it is, and these five are not used.
backbone: ${budget.classifier.backbone} # any timm model, or iresnet18, 34, 50, 100 or 200
head: ${budget.classifier.head} # flat or pooled
pretrained: ${budget.pretrained}
embedding_size: ${budget.classifier.embedding_size}
dropout: ${budget.classifier.dropout}

frozen_stages: ${budget.classifier.frozen_stages} # of a network that starts from trained weights
fine_tuning: 0.05 # with recognizer=, the learning rate is multiplied by this
loss: ${budget.classifier.loss} # contrastive, softmax, arcface, cosface, magface or adaface
scale: ${budget.classifier.scale} # null: that of the loss's paper
margin: ${budget.classifier.margin} # likewise
seed: ${seed}
optimization:
  optimizer: ${budget.optimizer} # sgd or adamw
  lr: ${budget.lr}
  weight_decay: ${budget.weight_decay}
  schedule: ${budget.schedule} # plateau or cosine
  patience: 2
