defaults:
  - ijbc

release: ijbb
