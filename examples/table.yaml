# Predicts which customers will leave, from a table with categorical columns and missing values:
#
#   age,monthly_fee,months,plan,region,left
#   34,29.90,12,basic,North,no
#   ,54.50,3,family,,yes
#
# Change the column names to your own, and then run:
#
#   pipe run examples/table.yaml --set vars.file=customers.csv
version: 1
seed: 1
vars: {file: customers.csv}

x-features: &features
  numbers: {columns: [age, monthly_fee, months], missing: -1}
  # Categories are numbered from 0. An empty cell, or a category that training never saw, uses the embedding's last row.
  plan: {columns: plan, dtype: int32, classes: auto, missing: 63}
  region: {columns: region, dtype: int32, classes: auto, missing: 63}

x-prepare: &prepare
  map:
    - normalize: {field: numbers}

data:
  train:
    source:
      csv:
        path: $file
        fields:
          <<: *features
          # The classes are sorted, so "yes" is class 1, which precision, recall and f1 treat as positive.
          label: {columns: left, dtype: int64, classes: auto, missing: skip}
    stages: [shuffle, *prepare, batch: 64]
  validation:
    stages: [*prepare, batch: 256]
  predict:
    source:
      csv: {path: $file, fields: *features}
    stages: [*prepare, batch: 256]

model:
  input: numbers
  layers:
    - embedding: {name: plan_vector, input: plan, vocabulary: 64, size: 4}
    - embedding: {name: region_vector, input: region, vocabulary: 64, size: 4}
    - concat: {inputs: [numbers, plan_vector, region_vector]}
    - dense: {units: 32, activation: relu}
    - dense: 2
loss: cross_entropy
metrics: [accuracy, precision, recall, f1, auc]
optimizer:
  adam: {learning_rate: 5e-3}
train: {epochs: 10, validation_split: 0.2}
predict: {save: predictions.csv}
