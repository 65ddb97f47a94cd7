# @package _global_
defaults:
  - override /degradation: wide

name: confidence
product: verifier
job:
  _target_: faceuq.workflows.fitting.fit_verifier
mirror: false

policy:
  max_fmr: 1.0e-3 # the share of non-mated pairs that may be accepted
  max_fnmr: 0.02 # the share of mated pairs that may be rejected
  level: 0.95 # the confidence with which each limit holds

confidence:
  copies: 3 # degraded copies of each face
  degraded_weight: 0.15 # their share of the calibrator's loss, beside the faces as given
  cameras: 6 # further copies of each face, by simulated cameras that each take many people alike; 0 for none
  camera_weight: 0.6 # of the pairs that share such a camera, where all other pairs together have 1
  appearance: 16 # dimensions of coarse appearance that count as evidence; 0 for none
  steps: 600 # of each fit
  per_person: 30 # at most this many faces of each person ...
  max_faces: 20000 # ... and in all,
  seconds: 300 # and no more than two typical cores embed in this time, reckoned from the network's size
  quality: null # with data=scores: which quality column to use, if there are several
