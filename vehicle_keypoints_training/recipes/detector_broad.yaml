# The shipped detector's last stage, on many more roads. The model card says where the data is from.
task: detector
start: runs/first
input_size: [192, 160]
epochs: 129
seed: 1
samples_per_epoch: 9600
batch_size: 16
optimizer: {name: muon, learning_rate: 0.002, weight_decay: 0.05}
augmentation: {rotation_deg: 2.0, scale: 0.06, blur: 0.15, shade: 0.15, haze: 0.06}
datasets:
  - name: kitti_object
    format: kitti
    path: ../shared/data/kitti_object
    licence: CC BY-NC-SA 3.0
    credit: Geiger, Lenz, Stiller and Urtasun
    weight: 0.38
    zoom: [0.7, 1.5]
  - name: voc2007
    format: voc
    path: ../data/voc2007_all
    licence: research use
    credit: Everingham et al.
    weight: 0.15
    validation_fraction: 0.04
    zoom: [0.25, 1.0]
  - name: bdd100k
    format: yolo
    path: ../data/bdd100k
    licence: non-profit use
    credit: Yu et al. 2020
    weight: 0.26
    validation_fraction: 0.06
    zoom: [0.55, 1.6]
  - name: bdd100k_matched
    format: yolo
    path: ../data/bdd100k_matched
    licence: non-profit use
    credit: Yu et al. 2020
    weight: 0.16
    validation_fraction: 0
    zoom: [0.55, 1.6]
  - name: dhaka
    format: yolo
    path: ../data/dhaka
    licence: none stated
    credit: Dhaka-AI 2020, as Ashfak Yeafi's Road Vehicle Images
    weight: 0.11
    validation_fraction: 0.04
    zoom: [0.5, 1.3]
    classes:
      {ambulance: truck, army vehicle: truck, garbagevan: truck, human hauler: truck, policecar: car,
       auto rickshaw: ignore, three wheelers -CNG-: ignore, van: ignore}
  - name: car_parts
    format: car_parts
    path: ../shared/data/car_parts
    licence: none stated
    credit: Pasupa et al. 2021
    weight: 0.11
    zoom: [0.6, 1.15]
  - name: stanford_cars3d
    format: stanford
    path: ../shared/data/stanford_cars3d
    licence: research use
    credit: Krause et al. 2013; poses by Wang et al. 2018
    weight: 0.1
    validation_fraction: 0.04
  - name: generated
    format: generated
    licence: Apache-2.0
    weight: 0.02
