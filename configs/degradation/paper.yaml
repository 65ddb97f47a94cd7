# Names and arguments are those of albumentations, except SmallJpeg. Set a transform to null to leave it out.
_target_: faceuq.datamodules.Degradation
probability: ${oc.select:budget.degradation,0.2}
transforms:
  CoarseDropout: {num_holes_range: [1, 1], hole_height_range: [0.2, 0.6], hole_width_range: [0.3, 0.8], fill: random_uniform}
  GaussianBlur: {sigma_limit: [1.0, 6.0]}
  MotionBlur: {blur_limit: [5, 25]}
  Downscale: {scale_range: [0.06, 0.3], interpolation_pair: {downscale: 3, upscale: 1}} # area down, linear up
  SmallJpeg: {scale_range: [0.07, 0.5], quality_range: [30, 95]}
  GaussNoise: {std_range: [0.03, 0.25]}
  ImageCompression: {quality_range: [2, 25]}
