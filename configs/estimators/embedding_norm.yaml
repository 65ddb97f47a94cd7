embedding_norm:
  _target_: faceuq.estimators.EmbeddingNorm
