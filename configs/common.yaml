seed: 0
overwrite: false # replace results that output_dir already holds

aligned: null # true: use every image as it is; false: always detect; null: decide by the image's size
detector: null # a YuNet file, or "yunet" for the hub's; false: cut given boxes as they are
check_inputs: true # try on a sample whether the faces, the people and the recogniser's input make sense
cache: true # keep per-face results under $FACEUQ_CACHE, or else the user's cache folder
fast: false # run the recogniser in bfloat16
qualities: {} # other tools' scores: qualities.NAME=FILE

wandb:
  mode: offline # online, offline or disabled
  project: faceuq
  entity: null
  name: null
  private: false # also log paths, and tables that hold file or group names

callbacks:
  results:
    _target_: faceuq.callbacks.LogResults
    private: ${wandb.private}
progress_bar:
  _target_: faceuq.callbacks.ProgressBar
evaluator:
  _target_: faceuq.lightning_modules.MCDropoutEvaluator
writer:
  _target_: faceuq.callbacks.CacheWriter

hydra:
  output_subdir: null
  run:
    dir: ${output_dir}
  sweep:
    dir: ${output_dir}
    subdir: ${hydra.job.num}
