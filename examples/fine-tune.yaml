# Fine-tunes the model from resnet.yaml on new classes. It freezes the body, and trains only a new head:
#
#   pipe run examples/fine-tune.yaml --set vars.run=runs/resnet --set vars.dir=flowers --set vars.classes=5
#
# The frozen body expects its input to be normalised as in the first run. This spec measures the mean and std again on
# the new photos, which is close enough if they are similar. If they are not, copy normalize's mean and std from the
# first run's spec.yaml.
extends: resnet.yaml
vars: {run: runs/resnet, rate: 1e-2}

model:
  weights: {path: "${run}/weights.safetensors", skip: [head]}
  layers:
    - resnet18: {name: body, trainable: false} # this also freezes batch_norm's moving averages
    - dense: {name: head, units: $classes}
train: {epochs: 10}
