defaults:
  - base

_target_: faceuq.datamodules.Scores
path: ???
non_mated: null # pyeer's second file; path then holds the mated scores
histogram: false # line i of non_mated counts the scores equal to i
distances: false # lower is more alike
failed: null # the number that marks a failure to acquire, or nan if none does; null: look for one
groups: [] # columns by which to break down the error rates
