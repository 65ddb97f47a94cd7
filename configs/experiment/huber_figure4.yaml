# @package _global_
defaults:
  - huber_figure3

evaluation:
  published:
    source: Huber et al. 2022, Figure 4
    claim: FNMR falls as uncertain scores are rejected, about as it does with MagFace's quality (plots/reject_refit and reject_fixed).
    needs:
      magface: MagFace's quality. Pass magface=FILE.
