second_norm: # the embedding norm of another recogniser
  _target_: faceuq.estimators.SecondRecognizer
  name: magface # as after recognizer=
  weights: ???
