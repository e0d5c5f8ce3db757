# What each kind of pre-training saves in keypoint labels.
# hrnet_tiny has no ImageNet weights, so no arm starts from them.
recipe:
  network: hrnet_tiny
  start: scratch
  input_size: [96, 64]
  samples_per_epoch: 32000
  batch_size: 128
  keypoints: {shape: none}
  datasets:
    - name: stanford_cars3d
      format: stanford
      path: ../shared/data/stanford_cars3d
      licence: research use
      credit: Krause et al. 2013; poses by Wang et al. 2018
      validation_fraction: 0.06
pretraining:
  rotation on the tenth: {task: rotation, input_size: [64, 64], label_fraction: 0.1, epochs: 1}
  rotation: {task: rotation, input_size: [64, 64], epochs: 3}
  moco: {task: moco, epochs: 3, batch_size: 256}
  distillation: {task: distillation, epochs: 6, batch_size: 256}
set: {label_fraction: 0.1, epochs: 2, optimizer.learning_rate: 0.005}
arms:
  all labels: {label_fraction: 1}
  a tenth: {}
  DINOv2 on all pictures: {start: distillation}
  rotation on the tenth: {start: rotation on the tenth}
  rotation on all pictures: {start: rotation}
  MoCo on all pictures: {start: moco}
gap:
  baseline: a tenth
  ceiling: all labels
  methods:
    - rotation on the tenth
    - rotation on all pictures
    - MoCo on all pictures
    - DINOv2 on all pictures
  more_seeds: [1, 2]
