faceqan: # each step of each attack is a pass through the recogniser, and one back
  _target_: faceuq.estimators.FaceQAN
  attacks: 10
  steps: 5
  epsilon: 0.001
  power: 5
  seed: ${seed}
