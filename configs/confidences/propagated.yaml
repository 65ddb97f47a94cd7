propagated:
  _target_: faceuq.confidence.Propagated
  alpha: ${evaluation.alpha}
