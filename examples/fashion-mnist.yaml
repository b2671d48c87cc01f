# Classifies Fashion-MNIST's 28×28 pictures of clothes into ten classes (Xiao, Rasul and Vollgraf, 2017).
#
#   pipe run examples/fashion-mnist.yaml
#
# On Debian and Ubuntu, get the data with: apt install dataset-fashion-mnist
# Elsewhere, download the four .gz files from https://github.com/zalandoresearch/fashion-mnist, and add
# --set vars.dir=THEIR/FOLDER
version: 1
seed: 7
vars: {dir: /usr/share/datasets/fashion-mnist, batch: 128}

x-prepare: &prepare
  map:
    - reshape: [28, 28, 1]
    - rescale: 1/255

data:
  train:
    source:
      arrays:
        image: "${dir}/train-images-idx3-ubyte.gz"
        label: "${dir}/train-labels-idx1-ubyte.gz"
    stages:
      - shuffle
      - *prepare
      - batch: $batch
      - prefetch_to_device
  validation:
    source:
      arrays:
        image: "${dir}/t10k-images-idx3-ubyte.gz"
        label: "${dir}/t10k-labels-idx1-ubyte.gz"
    stages:
      - *prepare
      - batch: 500

model:
  layers:
    - conv2d: {filters: 32, kernel: 3, activation: relu}
    - max_pool2d: 2
    - conv2d: {filters: 64, kernel: 3, activation: relu}
    - max_pool2d: 2
    - flatten
    - dense: {units: 128, activation: relu}
    - dense: 10
loss: cross_entropy
metrics: [accuracy]
optimizer:
  adam: {learning_rate: 1e-3}
train: {epochs: 5}
callbacks:
  - throughput
  - checkpoint: {monitor: val_accuracy, best_only: true}
