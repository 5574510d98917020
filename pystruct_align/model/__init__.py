"""The model that PyStruct's learners train. PyStruct itself is not imported."""

from .ordered import LearnedMap, OrderedAssignmentModel

__all__ = ["LearnedMap", "OrderedAssignmentModel"]
