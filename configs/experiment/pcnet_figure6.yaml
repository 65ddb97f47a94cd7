# @package _global_
defaults:
  - pcnet_table2

evaluation:
  published:
    source: Xie et al. 2020, Figure 6
    claim: The ROC of sets weighted by PCNet lies above the others (plots/pooling).
