"""Question a concept game's trained agents, and print the words that they have invented.

jaxcomm train concept --out runs/d34
python examples/analyse_run.py runs/d34
"""

import itertools
import sys

import numpy as np

import jaxcomm
from jaxcomm import metrics

run = jaxcomm.load(sys.argv[1] if sys.argv[1:] else "runs/d34")
pair, train = run.agents(0), run.transcript("train")

lexicon = metrics.lexicon(train.meanings[0], train.messages[0])
print("The symbol that best signals each value:")
print(lexicon.round(2).to_string(index=False))

concept = [0] + [-1] * (run.game.attributes - 1)  # the first attribute is 0, and the rest are free
said = pair.speak(concept=concept)
print(f"\nFor the concept {concept} the speaker says {said}.")

objects = np.array(list(itertools.product(*map(range, run.game.sizes))))
for message in (said, said[::-1], said[:1], [1, 2, 3]):
    chosen = objects[pair.listen(message, objects) > 0]
    fitting = np.count_nonzero(chosen[:, 0] == 0)
    print(f"On hearing {message} the listener picks {len(chosen)} objects; {fitting} fit it.")
