# The numbers of the ARTIC3D supplement, section 1. It wants a GPU.
features:
  model: facebook/dino-vits8
  source: keys
  search_patches: 1600
  grid: 64
  dimensions: 20
  whitening: 0
  own_mean: 0
  anatomy: false
masks: {size: 512, clusters: 8, intruders: false}
surface: {subdivisions: 4, fuse: false}   # 2,562 vertices a rigid part
fit:
  teachers: 10000                         # all the photos
  rounds: 4                               # of 250 steps: 1,000 shared steps
  weights: {ground: 0, limits: 0, collision: 0}
  schedule:
    shared: {steps: 250, rate: [0.01, 0.01], size: 256}
    own: {steps: 500, free: [camera, joints, proportions, detail], rate: [0.01, 0.01], size: 512, weights: {ground: 0}}
guidance:
  enhance: always
  refine: always
  enhancement:
    keep_photo: false
    dass: {steps: 20, timestep: [0.3, 0.3], weight: 15, keep_detail: false}
  novel_view:                             # a new target in each of 500 steps
    views: 1
    refreshes: 500
    steps: 1
    trust: 0
    view_prompts: false
    texture_rate: 0.01
    dass: {steps: 5, timestep: [0.5, 0.5], weight: 15, keep_detail: false}
  tdass:                                  # 300 iterations; the weight is that of the authors' code
    refreshes: 300
    steps: 1
    temporal: 0.05
    view_prompts: false
    dass: {steps: 5, timestep: [0.2, 0.2], weight: 15, keep_detail: false}
