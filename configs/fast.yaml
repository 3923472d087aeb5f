# A first look: coarser features, fewer rounds, a lighter mesh and no detail stage.
features: {search_patches: 240, grid: 28}
masks: {size: 224}
skeleton: {candidates: 1, jury: 10}
surface: {triangles: 5000}
fit:
  azimuths: 6
  rounds: 2
  schedule:
    search: {steps: 20}
    trial: {steps: 18}
    audition: {steps: 28}
    shared: {steps: 40, size: 80}
    skin: {steps: 28, size: 112}
    own: {steps: 26, size: 112}
detail: {rounds: 0}
texture: {size: 512}
