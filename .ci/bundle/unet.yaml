# The classic U-Net, on generated data. torch_peer.py trains the same net.
vars: {samples: 16, rounds: 4, batch: 4, size: 572, mask: 388, filters: [64, 128, 256, 512, 1024]}
data:
  train:
    source:
      generate:
        count: $samples
        fields:
          image: {shape: [$size, $size, 1], fill: uniform}
          mask: {shape: [$mask, $mask], dtype: int32, fill: {integers: {high: 2}}}
    stages:
      - cache
      - repeat: $rounds
      - batch: $batch
      - prefetch_to_device
model:
  layers:
    - unet: {classes: 2, filters: $filters}
loss: cross_entropy
optimizer:
  adam: {learning_rate: 1e-4}
train: {epochs: 4, steps_per_execution: 8}
