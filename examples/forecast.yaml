# Forecasts the next 12 hours of a load from the 48 before, with dilated causal convolutions.
#
#   pipe run examples/forecast.yaml --set vars.table=path/to/load.csv
#
# The rows must be in the order of time. The split comes before the windows are made, so none of them crosses it, and
# normalize is measured on the training rows alone. A random validation_split would let the model train on the future.
version: 1
name: forecast
vars: {table: load.csv, training_rows: 3200}

x-rows: &rows
  csv:
    path: $table
    fields:
      x: {columns: [load, temperature]}
x-past-and-future: &past_and_future
  map:
    - slice: {field: x, start: 48, into: y}
    - slice: {field: y, axis: -1, stop: 1}   # only the load is forecast
    - slice: {field: x, stop: 48}
data:
  train:
    source: *rows
    stages:
      - take: $training_rows
      - map: [normalize]
      - cache
      - window: 60
      - *past_and_future
      - shuffle
      - batch: 32
      - prefetch_to_device
  validation:
    source: *rows
    stages:
      - skip: $training_rows
      - map: [normalize]
      - cache
      - window: 60
      - *past_and_future
      - batch: 64
  predict:   # A window here holds only the past, so the last one forecasts the hours after the table's end.
    source: *rows
    stages: [{skip: $training_rows}, {map: [normalize]}, {window: 48}, {batch: 64}]

model:
  layers:
    - conv1d: {filters: 32, padding: causal, activation: relu}
    - conv1d: {filters: 32, padding: causal, dilation: 3, activation: relu}
    - conv1d: {filters: 32, padding: causal, dilation: 9, activation: relu}
    - expr: {value: "input[:, -1]", input: conv1d_2}   # the last hour, which has seen the 26 before it
    - dense: 12
    - reshape: [12, 1]
loss: mse
metrics: [r2]
optimizer:
  adam:
    learning_rate:
      cosine_decay: 3e-3
train: {epochs: 8}
predict: {unscale: y, save: forecasts.csv}
