# Any other argument of Lightning's Trainer can be added: +trainer.NAME=VALUE
_target_: pytorch_lightning.Trainer
accelerator: auto
strategy: auto
devices: 1
num_nodes: 1
precision: auto # of training: bf16-mixed where the hardware has it, and otherwise 32
sync_batchnorm: auto # on several GPUs
accumulate_grad_batches: 1
gradient_clip_val: ${oc.select:budget.gradient_clip,null}
max_epochs: ${oc.select:budget.epochs,-1}
max_steps: ${oc.select:budget.steps,-1}
check_val_every_n_epoch: ${oc.select:budget.validate_every_epochs,1}
val_check_interval: ${oc.select:budget.validate_every_steps,null}
num_sanity_val_steps: 0
log_every_n_steps: 10
enable_progress_bar: true
enable_model_summary: false
