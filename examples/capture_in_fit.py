"""Watch a layer's activations while it trains."""

from stripes import classifier, stripes

import kerasurgeon_rl as ks

x, y = stripes(500)
peaks, moments = ks.RunningMax("conv2"), ks.Moments("conv2")
watcher = ks.CaptureEachEpoch(x[:128], [peaks, moments])
classifier().fit(x, y, epochs=3, verbose=0, callbacks=[watcher])

for epoch, (peak, moment) in enumerate(zip(*watcher.history.values(), strict=True), 1):
    silent = (peak["conv2"].max(axis=(0, 1)) == 0).sum()
    print(f"epoch {epoch}: mean {moment['conv2']['mean'].mean():.3f}, {silent} silent kernels")
