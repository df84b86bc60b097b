from filtering.models.examinations import Audit, Evaluation, Miss, Snapshot, Tag, Transfer
from filtering.models.runs import Round, Run, Vectors

__all__ = ["Audit", "Evaluation", "Miss", "Round", "Run", "Snapshot", "Tag", "Transfer", "Vectors"]
