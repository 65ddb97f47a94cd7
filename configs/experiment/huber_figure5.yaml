# @package _global_
defaults:
  - huber_figure3

evaluation:
  published:
    source: Huber et al. 2022, Figure 5
    claim: The propagated confidence beats the intuitive one, slightly on Adience and clearly on XQLFW (plots/decision_fnmr).
