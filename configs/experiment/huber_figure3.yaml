# @package _global_
# Adience by default. For the other half of each figure, add data=xqlfw data.protocol=huber.
defaults:
  - override /data: adience

onnx_alpha: 2 # the paper's ArcFace is published as ONNX

evaluation:
  published:
    source: Huber et al. 2022, Figure 3
    claim: Pairs at one distance from the threshold can differ in confidence (the example pairs in report.html).
