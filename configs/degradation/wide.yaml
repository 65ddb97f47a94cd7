# The paper's flaws, with bad light and a turned or badly aligned face besides.
defaults:
  - paper

probability: 1.0
transforms:
  Affine: {scale: {x: [0.6, 1.1], y: [0.85, 1.15]}, shear: [-18, 18], rotate: [-20, 20], translate_percent: [-0.12, 0.12]}
  RandomGamma: {gamma_limit: [150, 600]}
  RandomBrightnessContrast: {brightness_limit: [-0.55, 0.55], contrast_limit: [-0.7, 0.3]}
