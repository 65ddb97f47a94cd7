# @package _global_
defaults:
  - override /data: ijbc

evaluation:
  fmr: 1.0e-5
  published:
    source: Xie et al. 2020, Table 2
    claim: Weighting by PCNet raises TAR most, and most of all at low FAR.
    columns: ["1e-06", "1e-05", "0.0001", "0.001", "0.01"] # FAR
    values:
      vggface2_resnet50:
        pooling:
          mean: [0.610, 0.742, 0.842, 0.916, 0.958]
          qnet: [0.641, 0.762, 0.860, 0.929, 0.969]
          mnet: [0.664, 0.770, 0.864, 0.930, 0.969]
          pcnet: [0.693, 0.803, 0.885, 0.944, 0.970]
      vggface2_senet50:
        pooling:
          mean: [0.617, 0.753, 0.852, 0.927, 0.971]
          qnet: [0.643, 0.768, 0.861, 0.931, 0.972]
          mnet: [0.649, 0.775, 0.867, 0.932, 0.973]
          pcnet: [0.695, 0.800, 0.890, 0.948, 0.974]
