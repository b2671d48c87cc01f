# Which input pipeline feeds an accelerator faster? It needs no accelerator to find out:
#   pipe compare prefetch.yaml --out results             the variants below, with plots in results/
#   pipe compare prefetch.yaml --prefetch none,host:2    other ways to prefetch
version: 1
name: prefetch

data:
  train:
    source:
      shapes: {count: 1024, size: 64}
    stages:
      - map:
          workers: 4
          ops:
            - delay: 2ms   # stands for slow storage
            - rescale: 1/255
      - batch: 32
      - prefetch_to_device

train:
  step_time: 10ms   # with no model, the device takes this long over each batch

compare:
  variants:   # each is overrides, as --set takes them; the first is the baseline
    four_workers: {}
    sixteen_workers: {data.train.stages.0.map.workers: 16}
