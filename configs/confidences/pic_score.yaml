pic_score:
  _target_: faceuq.confidence.PICScore
  fitted_on: ??? # the folder of an evaluation of the same recogniser on other people
