# Predicts the class of each photo in a folder, with the model that resnet.yaml trained:
#
#   pipe run examples/predict-photos.yaml --set vars.dir=photos --set vars.classes=2 --set vars.new=unsorted \
#     --only predict --out runs/resnet
#
# The weights, the class names and normalize's values come from that run, so pass the same vars as you did then. The
# result is predictions.csv in the run's folder. Each row has a photo's file name, its class, and the probability of
# every class.
extends: resnet.yaml
vars: {new: unsorted}

data:
  predict:
    source:
      images: {image: {path: $new, channels: 3}} # converts grey and RGBA photos to RGB
    stages:
      - map:
          - resize: {size: $size, keep_aspect: true, antialias: true}
          - crop_or_pad: $size
          - cast: uint8
          - normalize
      - batch: $batch

predict:
  save: predictions.csv
  ops:
    - expr: softmax(output)
