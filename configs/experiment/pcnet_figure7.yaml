# @package _global_
defaults:
  - pcnet_table2

evaluation:
  published:
    source: Xie et al. 2020, Figure 7
    claim: Faces of low confidence are blurred, turned away, or not faces (the ranked faces in report.html).
