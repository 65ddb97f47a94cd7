intuitive:
  _target_: faceuq.confidence.Intuitive
