name: ${hydra:runtime.choices.data}
seed: ${seed}
batch_size: ${oc.select:budget.batch_size,64} # per process
num_workers: null # null: by the number of cores

person_folder: null # which folder of a name is the person's, as 2 for site/person/image; null: the first, if it fits

# Pairs, where the data set lists none
impostors: 30 # non-mated probes per face, or "all"
set_size: null # deal each person's faces into sets of this size, and compare sets
allow_missing: false # count a missing image as a failure to acquire, in place of stopping

# Training
crop: {kind: landmarks, size: 112} # of a new recogniser
per_person: 6 # faces of one person in a batch
val_fraction: 0.1 # of the people, held out for validation ...
val_faces: ${oc.select:budget.val_faces,2000} # ... up to this many faces

# Files that add to the data set (docs/data.md)
landmarks: null
attributes: null
embeddings: null

aligned: ${aligned}
detector: ${detector}
qualities: ${qualities}
augmentation: ${oc.select:augmentation,null}
degradation: ${oc.select:degradation,null}
