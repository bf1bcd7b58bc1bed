"""The wavelet paper's classifier, VGG-16, in PyTorch and at any scale."""

import math
import time
from dataclasses import dataclass

import torch
from common import Array
from torch import nn

# The channels and the number of convolutions before each of the five poolings.
STAGES = [(64, 2), (128, 2), (256, 3), (512, 3), (512, 3)]
DENSE_UNITS = 4096
DROPOUT, LEARNING_RATE, BATCH = 0.5, 0.1, 256
# The paper gives neither; these are the usual ones for VGG.
L2_PENALTY, MOMENTUM = 5e-4, 0.9


@dataclass(frozen=True)
class Scale:
    """The share of VGG-16's channels and units to keep, and how to train them."""

    width: float
    epochs: int
    batch: int


@dataclass(frozen=True)
class Outcome:
    """Accuracies, and the CPU time of training and testing."""

    train_accuracy: float
    accuracy: float
    seconds: float


def vgg16(shape: tuple[int, ...], classes: int, width: float) -> nn.Module:
    """Return 13 convolutions, 5 poolings and 3 dense layers for grey images of any size.

    Batch normalisation, which the paper does not mention, is there for its high learning rate.
    """
    layers: list[nn.Module] = []
    inputs = 1
    for full, convolutions in STAGES:
        channels = math.ceil(full * width)
        for _ in range(convolutions):
            convolution = nn.Conv2d(inputs, channels, 3, padding=1, bias=False)
            layers += [convolution, nn.BatchNorm2d(channels), nn.ReLU(inplace=True)]
            inputs = channels
        # Rounding up lets the smallest bands through all five.
        layers.append(nn.MaxPool2d(2, ceil_mode=True))
    layers.append(nn.Flatten())
    inputs *= math.prod(math.ceil(side / 2 ** len(STAGES)) for side in shape)
    units = math.ceil(DENSE_UNITS * width)
    for size in (inputs, units):
        layers += [nn.Linear(size, units), nn.BatchNorm1d(units), nn.ReLU(), nn.Dropout(DROPOUT)]
    return nn.Sequential(*layers, nn.Linear(units, classes)).to(memory_format=torch.channels_last)


def train_and_test(
    images: Array, labels: Array, train: Array, test: Array, scale: Scale, seed: int
) -> Outcome:
    """Train a new network on one thread, and score it as its last epoch leaves it."""
    torch.set_num_threads(1)
    torch.manual_seed(seed)
    standard = (images - images[train].mean()) / images[train].std()
    X, y = torch.tensor(standard[:, None], dtype=torch.float32), torch.tensor(labels)
    network = vgg16(images.shape[1:], int(labels.max()) + 1, scale.width)
    rate = LEARNING_RATE * scale.batch / BATCH  # the same step for each image as the paper's
    optimizer = torch.optim.SGD(network.parameters(), rate, MOMENTUM, weight_decay=L2_PENALTY)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, scale.epochs)

    def accuracy(rows: Array) -> float:
        with torch.no_grad():
            return float((network.eval()(X[rows]).argmax(1) == y[rows]).float().mean())

    start = time.process_time()
    for _ in range(scale.epochs):
        shuffled = torch.tensor(train)[torch.randperm(len(train))]
        for batch in shuffled.tensor_split(math.ceil(len(train) / scale.batch)):
            optimizer.zero_grad()
            nn.functional.cross_entropy(network(X[batch]), y[batch]).backward()
            optimizer.step()
        schedule.step()
    test_accuracy = accuracy(test)
    seconds = time.process_time() - start
    return Outcome(accuracy(train), test_accuracy, seconds)
