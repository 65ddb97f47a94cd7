# @package _global_
defaults:
  - pcnet_table1

evaluation:
  published:
    source: Xie et al. 2020, Figure 3
    claim: TAR rises steadily as pairs are rejected (plots/reject_refit).
