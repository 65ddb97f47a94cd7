calibrated:
  _target_: faceuq.confidence.Calibrated
