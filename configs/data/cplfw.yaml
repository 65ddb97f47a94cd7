defaults:
  - calfw
