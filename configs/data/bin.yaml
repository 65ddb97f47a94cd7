defaults:
  - base

_target_: faceuq.datamodules.VerificationPack
path: ??? # one of InsightFace's verification packs
