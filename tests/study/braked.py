"""A model that trains slowly for as long as the file named in TEST_BRAKE exists."""

import os
import time
from pathlib import Path

import torch


class Model(torch.nn.Module):
    def __init__(self, channels, seq_len, pred_len):
        super().__init__()
        self.linear = torch.nn.Linear(seq_len, pred_len)

    def forward(self, x):
        if self.training and Path(os.environ["TEST_BRAKE"]).exists():
            time.sleep(0.1)
        return self.linear(x.mT).mT
