_target_: faceuq.networks.checkpoints.load_recognizer
name: ${hydra:runtime.choices.recognizer}
weights: ??? # a file, or a folder with one that is named after the recogniser
alpha: 5 # of Huber et al.'s decision confidence
