"""What `import uncttp` gives. Each blocking function is its `a` twin, run to the end."""

from uncttp.api.blocking import blocking
from uncttp.api.evaluating import aevaluate
from uncttp.api.predicting import apredict, select
from uncttp.api.probing import aprobe
from uncttp.api.result import Result
from uncttp.selectors.pool import Candidate

__all__ = ["Candidate", "Result", "aevaluate", "apredict", "aprobe", "evaluate", "predict", "probe", "select"]

probe = blocking(aprobe)
evaluate = blocking(aevaluate)
predict = blocking(apredict)
