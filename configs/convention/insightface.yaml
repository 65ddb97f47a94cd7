# @package _global_
# The defaults of InsightFace's eval_ijbc.py.
mirror: true
evaluation:
  pooling: insightface
  nearest: true
