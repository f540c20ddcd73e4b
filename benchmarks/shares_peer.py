"""One fit of veilml's model in SecretFlow's SPU, for shares.py. Runs in an environment of its own.

Three parties run ABY3 as threads of this process. They fit one gamma, and search nothing.
"""

import json
import sys
import time

import jax
import jax.numpy as jnp
import numpy as np
from spu import libspu
from spu.utils.simulation import Simulator, sim_jax


def main():
    given = np.load(sys.argv[1])
    frequencies, steps = given["frequencies"].astype(np.float32), int(given["steps"])
    momenta = jnp.array([(step - 1) / (step + 2) for step in range(1, steps + 1)])

    def features(X):
        angles = X @ frequencies.T
        return jnp.hstack([jnp.cos(angles), jnp.sin(angles)])

    def fit(X, signs):
        Z = features(X)
        # The weights are kept h times too large, since SPU's fixed point has only 18 bits.
        G, b = Z.T @ Z / len(X), Z.T @ signs / len(X)

        def step(state, momentum):
            w, v = state
            v = momentum * v + 2 * (b - G @ w / len(frequencies))
            return (w + v, v), None

        return jax.lax.scan(step, (jnp.zeros_like(b), jnp.zeros_like(b)), momenta)[0][0]

    parties = Simulator.simple(3, libspu.ProtocolKind.ABY3, libspu.FieldType.FM64)
    start = time.perf_counter()
    weights = sim_jax(parties, fit)(given["X"], 2.0 * given["y"] - 1)
    seconds = time.perf_counter() - start
    predicted = np.asarray(features(given["X_test"]) @ weights) > 0
    print(json.dumps([seconds, float(np.mean(predicted == given["y_test"]))]))


if __name__ == "__main__":
    main()
