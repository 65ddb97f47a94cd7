defaults:
  - base

alpha: 2
