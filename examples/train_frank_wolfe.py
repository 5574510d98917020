"""
Training with FrankWolfeSSVM
============================

Learn from timed strips of handwritten digits with PyStruct's own learner, then place the digits of new
strips. This needs PyStruct: ``pip install . ./recipes/pystruct``.
"""

from pystruct.learners import FrankWolfeSSVM

from pystruct_align import OrderedAssignmentModel
from pystruct_align.datasets import make_digit_strips
from pystruct_align.streams import to_spans

X, Y = make_digit_strips(60)
model = OrderedAssignmentModel(measure="jaccard")
learner = FrankWolfeSSVM(model, C=0.1, max_iter=10, random_state=0).fit(X[:40], Y[:40])
print(f"Jaccard on new strips: {learner.score(X[40:], Y[40:]):.1%}")

# %%
# A prediction gives each frame's item. As spans, beside the truth:

frames, names = X[40]
found, true = (to_spans(y, len(names)) for y in (learner.predict([(frames, names)])[0], Y[40]))
for name, (start, stop), (true_start, true_stop) in zip(names, found, true, strict=True):
    print(f"{name:>5}: columns {start:.0f} to {stop:.0f} (true: {true_start:.0f} to {true_stop:.0f})")

# %%
# The weights hold a template for each label.

learned = model.learned_map(learner.w)
print(f"{len(learned.labels)} templates of {learned.coef.shape[1]} pixels")
