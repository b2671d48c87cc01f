# Teaches the model that resnet.yaml trained other classes, by training only a new head:
#
#   pipe run examples/fine-tune.yaml --set vars.run=runs/resnet --set vars.dir=flowers --set vars.classes=5
#
# A frozen body expects its input scaled as it was in training. These photos are measured afresh, which is close enough
# when they are of the same kind; if they are not, copy normalize's mean and std from that run's spec.yaml.
extends: resnet.yaml
vars: {run: runs/resnet, rate: 1e-2}

model:
  weights: {path: "${run}/weights.safetensors", skip: [head]}
  layers:
    - resnet18: {name: body, trainable: false} # its batch_norm layers keep their averages too
    - dense: {name: head, units: $classes}
train: {epochs: 10}
