# @package _global_
defaults:
  - huber_figure3

evaluation:
  published:
    source: Huber et al. 2022, supplement, Figures 1 to 4
    claim: A larger alpha moves the lowest confidence towards the threshold (plots/alpha_maps and alpha_sweep).
