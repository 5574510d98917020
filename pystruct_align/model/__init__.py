"""The model that PyStruct's learners train. PyStruct itself is not imported."""

from .ordered import LearnedMap, OrderedAssignmentModel
from .trained import TrainedOrderedModel

__all__ = ["LearnedMap", "OrderedAssignmentModel", "TrainedOrderedModel"]
