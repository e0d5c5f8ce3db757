# What rotation saves in labels on CIFAR-10, beside the figures of Camacho's 2020 thesis.
recipe:
  task: classification
  network: resnet32
  start: scratch
  input_size: [32, 32]
  samples_per_epoch: 96000
  batch_size: 256
  augmentation: {shift: 0.08, rotation_deg: 0, scale: 0, occlusion: 0.3, blur: 0, colour: 0.4}
  datasets:
    - name: cifar10
      format: class_labels  # so that pre-training leaves the validation and test pictures alone
      path: ../data/cifar10
      licence: none stated; cite
      credit: Krizhevsky 2009
      validation_fraction: 0.04
pretraining:
  rotation on the tenth:
    {task: rotation, label_fraction: 0.1, epochs: 1, samples_per_epoch: 48000, batch_size: 64,
     optimizer.learning_rate: 0.004}
  rotation: {task: rotation, epochs: 9, optimizer.learning_rate: 0.008}
set:
  label_fraction: 0.1
  epochs: 2
  samples_per_epoch: 48000
  batch_size: 64
  optimizer: {learning_rate: 0.004, weight_decay: 0.1}
  classification.label_smoothing: 0.15
  augmentation: {shift: 0.08, rotation_deg: 10, scale: 0.18, occlusion: 0.45, blur: 0, colour: 0.7}
arms:
  rotation on all pictures: {start: rotation}
  all labels: {label_fraction: 1}
  a tenth: {}
  rotation on the tenth: {start: rotation on the tenth}
  rotation on the tenth, 25% frozen: {start: rotation on the tenth, freeze_percent: 25}
  rotation on the tenth, 50% frozen: {start: rotation on the tenth, freeze_percent: 50}
  rotation on the tenth, 75% frozen: {start: rotation on the tenth, freeze_percent: 75}
  rotation on the tenth, 100% frozen: {start: rotation on the tenth, freeze_percent: 100}
gap:
  baseline: a tenth
  ceiling: all labels
  methods:
    - rotation on all pictures
    - rotation on the tenth
    - rotation on the tenth, 25% frozen
    - rotation on the tenth, 50% frozen
    - rotation on the tenth, 75% frozen
    - rotation on the tenth, 100% frozen
# The thesis picked its epochs on the test pictures. The second is its figure for a tenth.
published: {all labels: 0.913, rotation on the tenth: 0.7747}
