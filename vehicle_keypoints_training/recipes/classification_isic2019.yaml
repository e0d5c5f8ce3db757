# ResNet-18 with dropout on ISIC 2019's skin lesions, as in Camacho's 2020 thesis.
# It has not been run on that set.
task: classification
network: resnet18
start: timm
input_size: [224, 224]
epochs: 50
batch_size: 64
optimizer: {name: adamw, learning_rate: 0.0003, schedule: cosine}
classification: {balance: true, dropout: 0.5}
# A lesion has no up and no down, and its colour matters.
augmentation: {rotation_deg: 180, scale: 0.15, shift: 0.05, occlusion: 0, blur: 0, colour: 0.3}
datasets:
  - name: isic2019
    path: ../data/isic2019/ISIC_2019_Training_GroundTruth.csv
    images: ../data/isic2019/ISIC_2019_Training_Input
    licence: CC BY-NC 4.0
    credit: Tschandl et al. 2018; Codella et al. 2018; Combalia et al. 2019
