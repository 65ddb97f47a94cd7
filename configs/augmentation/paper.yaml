# Xie et al., section 4.2: each with a chance of 0.2.
_target_: faceuq.datamodules.Degradation
probability: ${budget.augmentation}
each: true
transforms:
  ToGray: {}
  HorizontalFlip: {}
  Affine: {scale: [0.93, 1.07], rotate: [-8, 8], translate_percent: [-0.04, 0.04], keep_ratio: true}
