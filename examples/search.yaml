# Draws six settings for quickstart.yaml, trains each with two seeds, and reports the best. It needs no files:
#
#   pipe compare examples/search.yaml --out runs/search
#   pipe runs runs/search --sort val_accuracy
extends: quickstart.yaml
train: {epochs: 2}

compare:
  monitor: val_loss
  search:
    optimizer.adam.learning_rate.cosine_decay.initial: {low: 1e-4, high: 1e-1, log: true}
    optimizer.adam.clip_norm: [0.1, 10]
  samples: 6
  seeds: 2
