"""CLAM's single-branch model (Lu et al., Nat Biomed Eng 2021), as the peer of `learn`'s heads.

Gated attention over a 512-wide layer, with its loss that clusters the most and the least attended
tiles. Adam takes one slide a step, and the epoch with the least validation loss is kept.
"""

import copy

import numpy as np
import torch
from torch import nn
from torch.nn import functional as F

from lobule.datasets.splits import hold_out

_BAG_WEIGHT, _CLUSTERED, _DROPOUT = 0.7, 8, 0.25
_MOST_EPOCHS, _PATIENCE = 50, 10


class GatedAttention(nn.Module):
    def __init__(self, width: int, classes: int) -> None:
        super().__init__()
        self.narrow = nn.Sequential(nn.Linear(width, 512), nn.ReLU(), nn.Dropout(_DROPOUT))
        self.value = nn.Sequential(nn.Linear(512, 256), nn.Tanh(), nn.Dropout(_DROPOUT))
        self.gate = nn.Sequential(nn.Linear(512, 256), nn.Sigmoid(), nn.Dropout(_DROPOUT))
        self.attend, self.classify = nn.Linear(256, 1), nn.Linear(512, classes)
        self.cluster = nn.ModuleList(nn.Linear(512, 2) for _ in range(classes))

    def forward(self, features):
        tiles = self.narrow(features)
        attention = self.attend(self.value(tiles) * self.gate(tiles))[:, 0]
        return self.classify(attention.softmax(0) @ tiles), tiles[attention.argsort()]

    def loss(self, features, label: int):
        logits, by_attention = self(features)
        loss = _BAG_WEIGHT * F.cross_entropy(logits, torch.tensor(label))
        if count := min(_CLUSTERED, len(features) // 2):
            ends = self.cluster[label](torch.cat([by_attention[:count], by_attention[-count:]]))
            sides = torch.arange(2).repeat_interleave(count)
            loss = loss + (1 - _BAG_WEIGHT) * F.cross_entropy(ends, sides)
        return loss


def attention_pooling(train, test, classes: int) -> np.ndarray:
    """The class probabilities of the examples `test`, after learning from those of `train`."""
    torch.manual_seed(0)
    bags = [torch.from_numpy(one.features()) for one in train]
    labels, patients = np.array([(one.label, one.patient) for one in train]).T
    taught, validating = hold_out(labels, patients, 0.15, seed=0)
    model, random = GatedAttention(bags[0].shape[1], classes), np.random.default_rng(0)
    optimiser = torch.optim.Adam(model.parameters(), 2e-4, weight_decay=1e-5, fused=True)

    @torch.no_grad()
    def logits(network, some):
        return torch.stack([network.eval()(bag)[0] for bag in some])

    best, least, best_epoch = model, np.inf, 0
    for epoch in range(_MOST_EPOCHS):
        for at in random.permutation(taught):
            optimiser.zero_grad()
            model.train().loss(bags[at], int(labels[at])).backward()
            optimiser.step()
        held_out = logits(model, [bags[at] for at in validating])
        if (loss := F.cross_entropy(held_out, torch.from_numpy(labels[validating]))) < least:
            best, least, best_epoch = copy.deepcopy(model), loss, epoch
        if epoch - best_epoch >= _PATIENCE:
            break
    return logits(best, [torch.from_numpy(one.features()) for one in test]).softmax(1).numpy()
