# wandb sweep docs/sweep.yaml, then wandb agent ID. Put your own data= options in the command.
program: train.py
method: bayes
metric: {name: val/pauc, goal: minimize}
parameters:
  model.optimization.lr: {distribution: log_uniform_values, min: 1.0e-4, max: 3.0e-3}
  degradation.probability: {values: [0.2, 0.5, 0.8]}
command:
  - ${env}
  - ${interpreter}
  - ${program}
  - experiment=pcnet
  - budget=small
  - data=synthetic
  - wandb.mode=online
  - ${args_no_hyphens}
