# The input side alone: today's usual augmentation for a classifier of photos. Every epoch decodes every file.
vars: {samples: 1536}
data:
  train:
    source:
      image_folder: "${env:PIPE_BENCH_JPEGS}"
    stages:
      - shuffle
      - repeat: 1000
      - take: $samples
      - map:
          - random_resized_crop: 224
          - random_flip
          - rand_augment
          - normalize: {mean: [123.675, 116.28, 103.53], std: [58.395, 57.12, 57.375]}
          - random_erasing: {probability: 0.25}
      - batch: 32
      - mixup
      - prefetch
train: {epochs: 1}
