# @package _global_
defaults:
  - override /data: ijbc

data:
  protocol: covariate
  prefer: flat
evaluation:
  fmr: 1.0e-5
  refit_fmrs: [1.0e-6]
  published:
    source: Xie et al. 2020, Table 1
    claim: Rejecting by PCNet raises TAR more than rejecting by MNet or QNet.
    edition: flat
    list: It uses the 47 million pairs of ijbc_11_covariate_matches.csv.
    columns: ["0", "0.1", "0.2", "0.3", "0.4"] # the share rejected
    values:
      vggface2_resnet50:
        refit_tar:
          "1e-06":
            mnet: [0.202, 0.392, 0.446, 0.488, 0.512]
            qnet: [0.202, 0.447, 0.502, 0.544, 0.577]
            pcnet: [0.202, 0.510, 0.536, 0.572, 0.617]
          "1e-05":
            mnet: [0.433, 0.578, 0.616, 0.638, 0.657]
            qnet: [0.433, 0.613, 0.653, 0.693, 0.728]
            pcnet: [0.433, 0.641, 0.673, 0.718, 0.769]
      vggface2_senet50:
        refit_tar:
          "1e-06":
            mnet: [0.317, 0.399, 0.423, 0.455, 0.487]
            qnet: [0.317, 0.453, 0.481, 0.517, 0.539]
            pcnet: [0.317, 0.478, 0.508, 0.538, 0.578]
          "1e-05":
            mnet: [0.528, 0.595, 0.621, 0.648, 0.670]
            qnet: [0.528, 0.629, 0.660, 0.695, 0.724]
            pcnet: [0.528, 0.644, 0.674, 0.715, 0.761]
      vggface2_resnet101:
        refit_tar:
          "1e-06":
            mnet: [0.095, 0.248, 0.366, 0.387, 0.440]
            qnet: [0.095, 0.280, 0.352, 0.409, 0.469]
            pcnet: [0.095, 0.465, 0.490, 0.530, 0.565]
          "1e-05":
            mnet: [0.249, 0.548, 0.622, 0.659, 0.685]
            qnet: [0.249, 0.592, 0.653, 0.700, 0.738]
            pcnet: [0.249, 0.671, 0.707, 0.752, 0.797]
