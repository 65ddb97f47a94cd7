defaults:
  - base

backbone: ???
weights: null # null: timm's pretrained weights
# Its input is 112 pixels, RGB, and (x - 127.5) / 127.5 for your weights or timm's scaling for its own.
size: null
