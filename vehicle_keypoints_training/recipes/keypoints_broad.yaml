# The shipped keypoint network's last stage: drawn wheels and lamps, and many more roads.
# The model card says where the data is from.
task: keypoints
start: runs/first
input_size: [96, 64]
epochs: 196
seed: 2
samples_per_epoch: 9600
batch_size: 32
optimizer: {name: muon, learning_rate: 0.0018, weight_decay: 0.08}
augmentation: {misframed: 0.24, half_body: 0.16, scale: 0.08, shift: 0.045, shade: 0.15, haze: 0.06}
datasets:
  - name: kitti_object
    format: kitti
    path: ../shared/data/kitti_object
    licence: CC BY-NC-SA 3.0
    credit: Geiger, Lenz, Stiller and Urtasun
    weight: 0.35
  - name: stanford_cars3d
    format: stanford
    path: ../shared/data/stanford_cars3d
    licence: research use
    credit: Krause et al. 2013; poses by Wang et al. 2018
    weight: 0.24
    validation_fraction: 0.04
  - name: car_parts
    format: car_parts
    path: ../shared/data/car_parts
    licence: none stated
    credit: Pasupa et al. 2021
    weight: 0.22
  - name: nuscenes
    format: kitti
    path: ../data/nuscenes
    licence: CC BY-NC-SA 4.0
    credit: Caesar et al. 2020
    weight: 0.11
    validation_fraction: 0
  - name: generated
    format: generated
    licence: Apache-2.0
    weight: 0.025
  # These have boxes alone. They teach what is a vehicle, and that most are larger than KITTI's.
  - name: voc2007
    format: voc
    path: ../shared/data/voc2007
    licence: research use
    credit: Everingham et al.
    weight: 0.01
  - name: bdd100k
    format: yolo
    path: ../data/bdd100k
    licence: non-profit use
    credit: Yu et al. 2020
    weight: 0.125
    mean_car_size_m: [4.65, 1.84, 1.62]  # an estimate for the USA
    validation_fraction: 0.06
  - name: dhaka
    format: yolo
    path: ../data/dhaka
    licence: none stated
    credit: Dhaka-AI 2020, as Ashfak Yeafi's Road Vehicle Images
    weight: 0.03
    mean_car_size_m: [4.45, 1.7, 1.52]  # an estimate: mostly Japanese saloons
    validation_fraction: 0.04
    classes:
      {ambulance: truck, army vehicle: truck, garbagevan: truck, human hauler: truck, policecar: car,
       auto rickshaw: ignore, three wheelers -CNG-: ignore, van: ignore}
