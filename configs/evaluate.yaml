defaults:
  - common
  - _self_
  - data: null
  - recognizer: null
  - estimators: [embedding_norm, ser_fiq]
  - confidences: [intuitive, propagated, calibrated]
  - degradation: null
  - trainer: default
  - convention: null
  - experiment: null
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

output_dir: outputs/evaluate-${oc.env:FACEUQ_STARTED,now}
label: null # this run's name in reports and comparisons; by default the recogniser's
split: test

verifier: null # a folder that train.py wrote
pcnet: null # short for estimators.pcnet=FILE
mnet: null
qnet: null
estimators: # each is an estimator's _target_ and options, or the file of any quality network that train.py wrote
  mnet: ${mnet}
  qnet: ${qnet}
  pcnet: ${pcnet}
magface: null # MagFace's weights, whose embedding norm is then a quality for any recogniser
allow_seen_people: false # evaluate a verifier on people that it was fitted on
mirror: null # add the mirrored image's embedding; null follows the data set's protocol

dropout:
  mode: closed_form # closed_form, last_layer or network
  rate: null # null: as the recogniser was trained, or 0.4 if it was trained with none
  kind: null # element or channel; null: as the recogniser was trained
  passes: 100
  stage_rate: 0.05 # mode=network: dropout after each stage
  seed: ${seed}

evaluation:
  fmr: 1.0e-3 # of the headline figures
  fmrs: [1.0e-6, 1.0e-5, 1.0e-4, 1.0e-3, 1.0e-2, 1.0e-1]
  refit_fmrs: [] # of the refit tables, beside the headline FMR
  pauc_limit: 0.2 # the share rejected up to which the pauc is taken
  fpir: 0.01 # of searches: the headline target, and the limit of a verifier's policy
  fpirs: [0.001, 0.01, 0.1]
  nearest: false # report the nearest ROC point, which may exceed the target FMR
  pooling: mean # of sets: mean, insightface, or an estimator's name
  alpha: ${oc.select:recognizer.alpha,5}
  alphas: [1, 2, 3, 5, 10]
  full_covariance_limit: 1.0e+8 # pairs x features, up to which the full-covariance uncertainty is computed
  pictures: true # show faces in report.html
  timed: false # measure how long each estimator takes for a face
  published: null
  seed: ${seed}

hydra:
  help:
    template: |
      Evaluate a face recogniser, and how far its results can be trusted.

        evaluate.py data=pairs data.root=DIR data.pairs=FILE recognizer=NAME recognizer.weights=FILE output_dir=OUT
        evaluate.py data=folders data.root=DIR verifier=OUT/verifier pcnet=OUT/pcnet.safetensors
        evaluate.py data=scores data.path=FILE

      Choose with group=name:

      $APP_CONFIG_GROUPS
      Set with name=value. Add --cfg job to a command to see the options of its choices too.

      $CONFIG
