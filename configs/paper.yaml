# The numbers of the ARTIC3D supplement, sections 1.1 to 1.3. It wants a GPU.
features:
  model: facebook/dino-vits8
  source: keys
  search_patches: 1600
  grid: 64
  dimensions: 20
  whitening: 0
  own_mean: 0
masks: {size: 512, clusters: 8}
surface: {subdivisions: 4, fuse: false}   # 2,562 vertices a rigid part
fit:
  rounds: 4                               # of 250 steps: 1,000 shared steps
  weights: {ground: 0}
  schedule:
    shared: {steps: 250, rate: [0.01, 0.01], size: 256}
    own: {steps: 500, rate: [0.01, 0.01], size: 512}
