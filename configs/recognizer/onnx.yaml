defaults:
  - base

# Its input is read from the graph, or else taken to be 112 pixels, RGB, and (x - 127.5) / 127.5.
size: null
alpha: ${oc.select:onnx_alpha,5}
