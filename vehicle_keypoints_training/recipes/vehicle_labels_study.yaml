# What each kind of pre-training saves in keypoint labels. It takes about two hours on one core.
# hrnet_tiny has no ImageNet weights, so no arm starts from them.
recipe:
  network: hrnet_tiny
  start: scratch
  input_size: [96, 64]
  samples_per_epoch: 9600
  compile: true
  keypoints: {shape: none}
  datasets:
    - name: stanford_cars3d
      format: stanford
      path: ../shared/data/stanford_cars3d
      licence: research use
      credit: Krause et al. 2013; poses by Wang et al. 2018
      validation_fraction: 0.06
# The last three get about the same time. Distillation spends a third of it in the teacher.
pretraining:
  rotation on the tenth: {task: rotation, input_size: [64, 64], label_fraction: 0.1, epochs: 5}
  rotation: {task: rotation, input_size: [64, 64], epochs: 20}
  moco: {task: moco, epochs: 12, batch_size: 64}
  distillation: {task: distillation, epochs: 14}
set: {label_fraction: 0.1, epochs: 8, optimizer.learning_rate: 0.004}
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
