# ResNet-32 on CIFAR-10 with all labels, for about as many steps as He et al. 2016 took.
# It has not been run at this length. The folder holds train/ and test/, with a folder a class.
task: classification
network: resnet32
start: scratch
input_size: [32, 32]
epochs: 160
batch_size: 128
optimizer: {name: sgd, learning_rate: 0.1, schedule: step}
augmentation: {shift: 0.08, rotation_deg: 0, scale: 0, occlusion: 0, blur: 0, colour: 0}
datasets:
  - name: cifar10
    path: ../data/cifar10
    licence: none stated; cite
    credit: Krizhevsky 2009
    validation_fraction: 0.04
