# Fine-tunes DistilBERT on a CSV file with the columns text and rating:
#
#   pipe run examples/bert.yaml --set vars.table=reviews.csv
version: 1
seed: 1
vars: {table: reviews.csv, classes: 2, model: hf://distilbert/distilbert-base-uncased}

x-batch: &batch
  # Texts of about one length share a batch, so little of it is padding.
  batch: {size: 16, pad: {x: 0}, lengths: [16, 32, 64, 128], bucket: true}

data:
  train:
    source:
      csv:
        path: $table
        fields:
          x: {columns: text, tokenizer: $model, max_length: 128}
          label: {columns: rating, classes: auto}
    stages: [shuffle, *batch, prefetch_to_device]
  validation:
    stages: [*batch]

model:
  layers: [pretrained: $model, dense: $classes]
loss: cross_entropy
metrics: [accuracy]
optimizer:
  adamw:
    learning_rate: {polynomial_decay: 5e-5}
    groups:
      - {match: ["*.bias", "*.gamma", "*.beta"], weight_decay: 0}
train: {epochs: 3, validation_split: 0.2}
