"""
Looking at an alignment
=======================

Draw what was found beside the truth, then look inside the paper's solver. This needs the ``plot`` extra.
"""

import matplotlib.pyplot as plt

from pystruct_align import Aligner, DiscriminativeClustering
from pystruct_align.datasets import make_digit_strips
from pystruct_align.plot import plot_convergence, plot_relaxed, plot_timeline

X, Y = make_digit_strips()
aligner, clustering = Aligner().fit(X), DiscriminativeClustering().fit(X)
print(f"Jaccard: Aligner {aligner.score(X, Y):.1%}, clustering {clustering.score(X, Y):.1%}")

frames, names = X[1]
rows = {"Truth": Y[1], "Aligner": aligner.labels_[1], "Clustering": clustering.labels_[1]}
timeline = plot_timeline(rows, names, image=frames[:, 32:40].T)

# %%
# The relaxed optimum shares each frame among several states. Rounding picks one path through it.

_, (left, right) = plt.subplots(1, 2, figsize=(10, 3.5), width_ratios=(3, 2), layout="constrained")
plot_relaxed(clustering, 1, ax=left)
plot_convergence(clustering, ax=right)
plt.show()
