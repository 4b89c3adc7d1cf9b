"""Trainers, and the conversion of their results to model folders."""

import os

# Before PyTorch loads. Its threads would spin while they wait for each other, which makes
# training several times slower once another program takes a core.
os.environ.setdefault("GOMP_SPINCOUNT", "2000")
