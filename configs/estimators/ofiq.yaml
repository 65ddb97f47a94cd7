ofiq:
  _target_: faceuq.estimators.OFIQ
  weights: ??? # OFIQ's models/unified_quality_score/magface_iresnet50_norm.onnx
