faceqan: # each attack costs about eleven passes through the recogniser
  _target_: faceuq.estimators.FaceQAN
  attacks: 10
  steps: 5
  epsilon: 0.001
  power: 5
  seed: ${seed}
