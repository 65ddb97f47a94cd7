defaults:
  - base

_target_: faceuq.datamodules.VGGFace2
root: ???
split: ${split}
crop: {kind: box, size: 224}
