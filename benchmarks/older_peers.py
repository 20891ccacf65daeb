"""Times a peer that needs older libraries. `fit.py older` runs this with another Python:

python -m venv /tmp/older
/tmp/older/bin/pip install "scikit-learn==1.5.*" daal4py==2024.7.0 "numpy<2" pandas packaging
python benchmarks/fit.py older --older-python /tmp/older/bin/python
"""

import sys
import warnings

from common import classification, seconds

peer, (n_rows, n_columns, n_rounds, seed) = sys.argv[1], map(int, sys.argv[2:])
X, y = classification(n_rows, n_columns, seed=seed)
warnings.simplefilter("ignore")
if peer == "daal4py":
    from daal4py.sklearn.ensemble import AdaBoostClassifier

    model, y = AdaBoostClassifier(max_iterations=n_rounds, accuracy_threshold=0.0), 2 * y - 1
else:
    from sklearn.ensemble import AdaBoostClassifier

    model = AdaBoostClassifier(n_estimators=n_rounds, algorithm="SAMME.R")
print(seconds(lambda: model.fit(X, y), 1))
