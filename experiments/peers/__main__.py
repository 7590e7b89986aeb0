"""Times one peer as `fold-jax benchmark` times ours: once to warm up, once against the clock.

cd experiments && python -m peers TASK SIZE SETTINGS_AS_JSON
"""

import json
import sys
import time

from fold_jax.cli.process import tune_process
from peers import deepsvm, network, others

tune_process()  # as `fold-jax` does for itself
task, size, settings = sys.argv[1], int(sys.argv[2]), json.loads(sys.argv[3])
peers = vars(others) | vars(deepsvm) | vars(network)
run, amount = peers[task](size, **settings)
run()
start = time.perf_counter()
run()
print(json.dumps({"rate": amount / (time.perf_counter() - start)}))
