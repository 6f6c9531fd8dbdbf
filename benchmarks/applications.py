"""Every architecture in `keras.applications`, cut to half width.

KERAS_BACKEND=torch python benchmarks/applications.py [NAME...]
"""

import sys
import tempfile
from pathlib import Path

import keras
import numpy as np
from shared import Table

import kerasurgeon_rl as ks

from oracle import inputs_for, outputs_of, randomised, worst_layer_error  # isort: skip

SMALLEST_SIZES = {"Inception": 75, "Xception": 71}


def check(name: str) -> dict[str, object]:
    size = next((size for start, size in SMALLEST_SIZES.items() if name.startswith(start)), 64)
    model = randomised(getattr(keras.applications, name)(weights=None, input_shape=(size, size, 3)))
    plan = ks.KernelSelector(0.5, "random").select(model)
    small, x = ks.prune_and_transplant(model, plan), inputs_for(model, 4)
    before, after = ks.inspect(model), ks.inspect(small)
    # A normalisation across channels sees fewer of them, so no silenced original equals the cut.
    exact = not any(layer.kind == "LayerNormalization" for layer in before.layers)
    error = float(worst_layer_error(model, small, plan.kept, x)) if exact else None
    with tempfile.TemporaryDirectory() as folder:
        small.save(path := Path(folder, "small.keras"))
        reloaded = keras.saving.load_model(path)
    np.testing.assert_allclose(outputs_of(reloaded, x), outputs_of(small, x), atol=1e-6)
    again = ks.prune_and_transplant(reloaded, ks.KernelSelector(0.5, "l1").select(reloaded))
    assert np.isfinite(outputs_of(again, x)).all()
    reloaded.compile("sgd", "sparse_categorical_crossentropy", jit_compile=False)
    assert np.isfinite(reloaded.train_on_batch(x[:2], np.arange(2)))
    assert not np.array_equal(reloaded.get_weights()[-1], small.get_weights()[-1])
    return {
        "size": size,
        "macs_kept": after.macs / before.macs,
        "params_kept": after.params / before.params,
        "params_after_second_cut": again.count_params() / before.params,
        "worst_layer_error": error,
        "layers_held": len(before.held) - 1,
    }


if __name__ == "__main__":
    table = Table("applications")
    for name in sys.argv[1:] or [name for name in dir(keras.applications) if name[0].isupper()]:
        try:
            table.add(name=name, **check(name))
        except Exception as error:  # A failure is a result too.
            table.add(name=name, failure=repr(error)[:300])
        keras.utils.clear_session()
