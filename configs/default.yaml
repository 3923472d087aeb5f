seed: 0
device: auto                    # auto, cpu, cuda, cuda:1 or mps
individual: false               # as --individual: the photos show one animal, with one shape and one coat

features:
  model: facebook/dinov2-small  # a DINO or DINOv2 checkpoint: a hub id or a folder
  source: tokens                # the last layer's tokens or keys
  search_patches: 480           # patches in the whole-photo pass that finds the animal
  grid: 38                      # patches across the crop
  dimensions: 64                # kept by PCA
  whitening: 0.5                # 0 leaves the components as they are; 1 gives all the same variance
  own_mean: 0.7                 # share of each animal's mean feature that is removed: its coat, not its anatomy
  anatomy: true                 # read parts, sides and the body plan with the probe, which needs this model

masks:
  crf: torch                    # or pydensecrf, which is installed separately
  size: 304                     # pixels across the crop
  clusters: 8                   # K-means part clusters
  intruders: true               # find riders, perches and covers, and take what they hide as unknown

skeleton:
  candidates: 4                 # skeletons that are tried on the ensemble
  jury: 14                      # photos that each is tried on

surface:
  subdivisions: 2               # of each part's sphere: 42, 162, 642 or 2,562 vertices
  fuse: true                    # into one skin; false keeps the parts rigid
  triangles: 15000              # of the skin, about

fit:
  teachers: 40                  # photos that shape the model, at most; any others are then fitted to it
  azimuths: 8                   # viewpoints tried for each photo
  rounds: 4                     # of viewpoint search and shared fitting
  weights:
    silhouette: 0.5             # rendered mask against the photo's
    zoom: 0.3                   # the same, zoomed in on a part
    outline: 4.0                # vertices into the mask, and the mask's outline onto vertices
    semantic: 50.0              # two-way Chamfer distance in position and features
    parts: 0.3                  # in a match, beside the features' cosine: a token of another part than the vertex
    sides: 0.25                 # and one of a limb on the other side
    keypoints: 15.0             # the user's keypoints, if any, each at one place of the surface
    pins: 20.0                  # the end of a bone at the pixel that a correction gives it
    ground: 0.3                 # feet on one plane and around the weight; nothing below it
    camera: 0.004               # level cameras with a usual lens
    facing: 0.15                # the azimuth near the one that the anatomy probe read
    given_facing: 100.0         # and within 60 degrees of a correction's
    flow: 60.0                  # in a sequence: the skin moves as the pixels do
    smoothness: 20.0            # its parts accelerate little against each other
    steadiness: 3.0             # the camera's tilt and lens change slowly, and so does each joint's speed
    planted: 10.0               # feet on the ground move together
    limits: 0.02                # joints within their range; knees and elbows bent the right way
    collision: 0.1              # legs, head and tail out of the body, and legs out of each other
    pose: 0.003                 # joints near rest
    symmetry: 0.001             # twin limbs in like poses
    bones: 0.02                 # shared bones near the skeleton's
    proportions: 0.03           # each animal's bones near the shared ones
    space: 0.002                # an added animal near the middle of the shape space
    laplacian: 1.0              # smooth part offsets
    warp: 3.0                   # each animal's free changes small and smooth
    normal: 0.1                 # neighbouring faces with like normals
    fairness: 1.0               # a skin without lumps
  # A phase has: its steps; the parameters that are free; Adam's first and last rate; the render's size; the weight of
  # position in a match; whether vertex features are estimated again; changes to the weights above.
  # `reference` sets an outline's skeleton on its photo, and `audition` tries a skeleton on the jury. `glance` and
  # `search` look for viewpoints, and `trial` lets rival poses compete. `shared` shapes the parts, `skin` the fused
  # skin, and `own` each animal. `newcomer` fits a photo to a finished model, and `track` a video's frames.
  schedule:
    reference: {steps: 60, free: [camera, joints], rate: [0.04, 0.01], size: 96, learn_features: true, weights: {silhouette: 1.5, semantic: 0, zoom: 0, ground: 0, keypoints: 0}}
    glance: {steps: 12, free: [camera], rate: [0.08, 0.05], size: 32, locality: 0.3, weights: {silhouette: 0, zoom: 0, outline: 0, ground: 0}}
    search: {steps: 32, free: [camera, joints], rate: [0.08, 0.03], size: 48, locality: 0.5, weights: {zoom: 0}}
    audition: {steps: 50, free: [camera, joints, bones], rate: [0.05, 0.02], size: 64, learn_features: true, weights: {zoom: 0, keypoints: 0}}
    trial: {steps: 24, free: [camera, joints], rate: [0.05, 0.015], size: 64, weights: {zoom: 0}}
    shared: {steps: 80, free: [camera, joints, proportions, bones, parts], rate: [0.04, 0.015], size: 96, learn_features: true, weights: {facing: 0.03}}
    skin: {steps: 96, free: [camera, joints, proportions, bones, skin], rate: [0.02, 0.005], size: 152, learn_features: true, weights: {silhouette: 1, zoom: 1, semantic: 90, facing: 0.02}}
    own: {steps: 72, free: [camera, joints, proportions, detail, warp], rate: [0.025, 0.003], size: 200, locality: 0.7, learn_features: true, weights: {silhouette: 2, zoom: 2, semantic: 70, facing: 0.02, laplacian: 5, warp: 4.5, ground: 1}}
    newcomer: {steps: 48, free: [camera, joints, space], rate: [0.04, 0.015], size: 96}
    track: {steps: 100, free: [camera, joints], rate: [0.025, 0.002], size: 152, locality: 1.0, weights: {silhouette: 2, zoom: 1, semantic: 70, facing: 0.02, ground: 0.1}}

sequence:
  fps: 24                       # of a folder of frames; a video has its own times
  key_frames: 16                # from which the shape and the coat are learned
  rounds: 2                     # in which each frame's pose competes with its neighbours'

detail:                         # a closer look at heads and feet, which needs a fused skin
  rounds: 4                     # of turning the heads, and again of sculpting; 0 leaves the stage out
  share: 0.4                    # of the skin's triangles, which it adds there

texture:
  size: 1024                    # pixels across

video:
  size: 512                     # pixels across
  azimuth: 55                   # degrees: 0 is from the front, and at 90 the animal faces right
  elevation: 12                 # degrees from above

# A `dass` entry holds: the steps that are accumulated; the first and the last step's noise, from 0 to 1; the
# weight of the prompt; and whether only the change is decoded, which keeps detail that the autoencoder loses.
guidance:
  model: stable-diffusion-v1-5/stable-diffusion-v1-5   # in diffusers' format: a hub id or a folder
  tiny_decoder: null            # such as madebyollin/taesd: faster, a little coarser
  batch: 2                      # images in a UNet pass, which runs each with and without the prompt
  enhance: auto                 # in `fit`. auto: given a name and a GPU; or always; or never
  refine: auto
  enhancement:
    keep_photo: true            # never repaint the animal's pixels that the photo shows
    dass: {steps: 20, timestep: [0.7, 0.3], weight: 7.5, keep_detail: false}
  novel_view:
    method: dass                # or sds
    views: 8                    # in the pool of targets
    refreshes: 1                # of the pool
    steps: 10                   # of Adam on each pool
    weight: 10.0                # against the colour error in the photo
    trust: 1.0                  # how firmly confident texels and the coat's hues are held; 0 frees them
    view_prompts: true          # the prompt says which way the head points
    texture_rate: 0.02          # Adam's
    shape_rate: 0.0005
    dass: {steps: 12, timestep: [0.5, 0.02], weight: 7.5, keep_detail: true}
  tdass:
    method: tdass               # or dass, for each frame by itself; or rigid, for the plain render
    refreshes: 2                # of the targets
    steps: 20                   # towards each set of targets
    temporal: 4.0               # weight of L_temp against L_recon
    view_prompts: true
    dass: {steps: 4, timestep: [0.25, 0.05], weight: 7.5, keep_detail: true}
