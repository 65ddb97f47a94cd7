# @package _global_
defaults:
  - pcnet_table1

evaluation:
  published:
    source: Xie et al. 2020, Figure 5
    claim: Mated scores rise with confidence, for every recogniser (plots/quality_against_score).
