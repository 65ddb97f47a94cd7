ser_fiq:
  _target_: faceuq.estimators.SerFiq
