qmagface:
  _target_: faceuq.confidence.QMagFace
  fitted_on: ??? # the folder of an evaluation of the same recogniser on other people
  quality: embedding_norm # any estimator that ran in both
