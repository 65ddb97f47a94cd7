# @package _global_
defaults:
  - pcnet_table1

evaluation:
  published:
    source: Xie et al. 2020, Figure 4
    claim: Rejecting 5 % of the pairs already lifts the whole ROC (plots/roc_after_rejection).
