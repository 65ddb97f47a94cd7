defaults:
  - base

weights: null # null: the hub's
