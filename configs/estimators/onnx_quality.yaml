onnx_quality:
  _target_: faceuq.estimators.OnnxQuality
  weights: ???
  # null: read from the graph, or else 112 pixels, RGB, and (x - 127.5) / 127.5 on values from 0 to 255
  size: null
  bgr: null
  mean: null
  std: null
  higher_is_better: true
