# The ResNet-18 at batch 1, where the passes over the weights outweigh the products.
extends: resnet18.yaml
vars: {samples: 16, batch: 1}
