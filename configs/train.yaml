defaults:
  - common
  - _self_
  - data: null
  - recognizer: null
  - augmentation: paper
  - degradation: paper
  - trainer: default
  - experiment: null
  - budget: paper
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

output_dir: outputs/train-${oc.env:FACEUQ_STARTED,now}
split: train

job: # what the experiment does with its model, to make its product
  _target_: faceuq.workflows.training.train_quality

checkpoint:
  _target_: faceuq.callbacks.LastCheckpoint
  every_steps: ${budget.checkpoint_every}
checkpoint_io:
  _target_: faceuq.callbacks.AtomicCheckpoints

callbacks:
  curve:
    _target_: faceuq.callbacks.ValidationCurve
  throughput:
    _target_: faceuq.callbacks.Throughput
  skipped:
    _target_: faceuq.callbacks.SkippedFaces
  learning_rate:
    _target_: pytorch_lightning.callbacks.LearningRateMonitor
    logging_interval: step

hydra:
  help:
    template: |
      Train a face classifier, a quality network, or a verifier. Repeat a command to resume it.

        train.py experiment=classifier data=folders data.root=DIR output_dir=OUT
        train.py experiment=pcnet      data=folders data.root=DIR budget=small [recognizer=NAME recognizer.weights=FILE]
        train.py experiment=confidence data=folders data.root=DIR recognizer=NAME recognizer.weights=FILE

      Choose with group=name:

      $APP_CONFIG_GROUPS
      Set with name=value. Add --cfg job to a command to see the options of its choices too.

      $CONFIG
