ediffiqa:
  _target_: faceuq.estimators.EDifFIQA
  weights: null # ediffiqa_tiny_jun2024.onnx; null: from the hub
