_target_: faceuq.networks.checkpoints.load_recognizer
name: ${hydra:runtime.choices.recognizer}
weights: ??? # a file, or a folder with one that is named after the recogniser
# Of the input, (x - mean) / std on values from 0 to 255. null: as the recogniser is known to take it
bgr: null
mean: null
std: null
alpha: 5 # of Huber et al.'s decision confidence
