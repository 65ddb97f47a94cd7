# @package _global_
defaults:
  - huber_figure3

evaluation:
  published:
    source: Huber et al. 2022, Figure 6
    claim: One score can have many propagated confidences (plots/confidence_maps).
