# Trains quickstart.yaml at three learning rates, and reports the best. It needs no files:
#
#   pipe compare examples/sweep.yaml --out runs/sweep
extends: quickstart.yaml
train: {epochs: 2}

compare:
  monitor: val_loss # each variant trains in full, in a folder with its name
  variants:
    low: {optimizer.adam.learning_rate.cosine_decay.initial: 5e-5}
    middle: {optimizer.adam.learning_rate.cosine_decay.initial: 5e-3}
    high: {optimizer.adam.learning_rate.cosine_decay.initial: 5e-1}
