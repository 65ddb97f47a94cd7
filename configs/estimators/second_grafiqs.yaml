second_grafiqs: # GraFIQs from another recogniser, for one that has no batch norms or no gradients
  _target_: faceuq.estimators.SecondRecognizer
  name: arcface # as after recognizer=
  weights: ???
  estimator:
    _target_: faceuq.estimators.GraFIQs
    stage: 2
