"""
Aligning without time stamps
============================

The paper's discriminative clustering places the digits of each strip from their order alone. Its
``labels_`` then serve as ``Y`` for a structured SVM, which needs PyStruct:
``pip install . ./recipes/pystruct``. The true times are used only to print scores.
"""

from pystruct.learners import FrankWolfeSSVM

from pystruct_align import DiscriminativeClustering, OrderedAssignmentModel
from pystruct_align.baselines import Diagonal
from pystruct_align.datasets import make_digit_strips

X, Y = make_digit_strips(100)
X_train, X_new, Y_new = X[:80], X[80:], Y[80:]

clustering = DiscriminativeClustering().fit(X_train)
learner = FrankWolfeSSVM(OrderedAssignmentModel(), C=0.1, max_iter=10, random_state=0)
learner.fit(X_train, clustering.labels_)

print("Jaccard on new strips")
print(f"Diagonal: {Diagonal().score(X_new, Y_new):.1%}")
print(f"Discriminative clustering: {clustering.score(X_new, Y_new):.1%}")
print(f"Structured SVM on its labels: {learner.score(X_new, Y_new):.1%}")
