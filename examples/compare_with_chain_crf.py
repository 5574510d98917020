"""
Comparing with ChainCRF
=======================

Train PyStruct's ChainCRF and the ordered model on the same random halves of the strips, and score them
on the other halves. This needs PyStruct: ``pip install . ./recipes/pystruct``.
"""

from pystruct_align.comparison import compare
from pystruct_align.datasets import make_digit_strips

X, Y = make_digit_strips(30)
methods = ["diagonal", "chain-crf", "chain-crf-forced", "ordered-model"]
print(compare(X, Y, timed_fraction=0.5, n_splits=3, methods=methods))
