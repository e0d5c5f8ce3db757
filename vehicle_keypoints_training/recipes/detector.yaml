# The shipped detector, first stage. Paths start from the folder that `fit` runs in.
task: detector
start: scratch
input_size: [224, 128]
epochs: 56
samples_per_epoch: 9600
batch_size: 16
optimizer: {name: muon, learning_rate: 0.003, weight_decay: 0.08}
augmentation: {rotation_deg: 2.0, scale: 0.06, blur: 0.15}
datasets:
  - name: kitti_object
    format: kitti
    path: ../shared/data/kitti_object
    licence: CC BY-NC-SA 3.0
    credit: Geiger, Lenz, Stiller and Urtasun
    weight: 0.46
    zoom: [0.7, 1.5]
  - name: voc2007
    format: voc
    path: ../shared/data/voc2007
    licence: research use
    credit: Everingham et al.
    weight: 0.2
    zoom: [0.25, 1.0]
  - name: bdd100k
    format: yolo
    path: ../shared/data/bdd100k
    licence: non-profit use
    credit: Yu et al. 2020
    weight: 0.19
    zoom: [0.6, 1.6]
  - name: stanford_cars3d
    format: stanford
    path: ../shared/data/stanford_cars3d
    licence: research use
    credit: Krause et al. 2013; poses by Wang et al. 2018
    weight: 0.2
    validation_fraction: 0.04
  - name: generated
    format: generated
    licence: Apache-2.0
    weight: 0.035
