"""Cut a trained classifier's MACs to a quarter, without labels and without retraining."""

from stripes import classifier, stripes

import kerasurgeon_rl as ks

(x, y), unseen = stripes(1000), stripes(500, seed=1)
model = classifier()
model.fit(x, y, epochs=3, verbose=0)

plan = ks.KernelSelector(speedup=4).select(model, x)
models = {
    "original": model,
    "sliced": ks.prune_and_transplant(model, plan),
    "repaired": ks.prune_and_transplant(model, plan, samples=x),
}
for name, each in models.items():
    print(f"{name}: {ks.inspect(each).macs:,} MACs, accuracy {ks.accuracy(each, unseen):.3f}")
