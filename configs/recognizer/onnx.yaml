defaults:
  - base

# null: read from the graph, or else 112 pixels, RGB, (x - 127.5) / 127.5
size: null
bgr: null
mean: null
std: null
