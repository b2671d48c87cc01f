# Names the class of each photo in a folder, with the model that resnet.yaml trained:
#
#   pipe run examples/predict-photos.yaml --set vars.dir=photos --set vars.classes=2 --set vars.new=unsorted \
#     --only predict --out runs/resnet
#
# The weights, the class names and normalize's values come from that run, so give the same vars as it had. The
# predictions.csv in its folder has a row for each photo: the file, its class, and each class's probability.
extends: resnet.yaml
vars: {new: unsorted}

data:
  predict:
    source:
      images: {image: {path: $new, channels: 3}} # grey photos and those with alpha become RGB
    stages:
      - map:
          - resize: {size: $size, keep_aspect: true, antialias: true}
          - crop_or_pad: $size
          - normalize
      - batch: $batch

predict:
  save: predictions.csv
  ops:
    - expr: softmax(output)
