"""Seeded random conv nets, built from the operations that surgery has rules for."""

import keras
import numpy as np
from keras import layers, ops
from oracle import assert_exact, inputs_for, randomised

import kerasurgeon_rl as ks


class Builder:
    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)
        self.rank = self.pick(1, 2, 2, 2, 3)
        self.first = self.rng.random() < 0.2
        self.axis = 1 if self.first else -1
        self.format = {"data_format": "channels_first" if self.first else "channels_last"}
        self.blocks = [getattr(self, name) for name in dir(self) if name.startswith("block_")]
        self.seen = []

    def pick(self, *options):
        return options[self.rng.integers(len(options))]

    def width(self, x):
        return x.shape[self.axis]

    def kind(self, name):
        return getattr(layers, name.replace("#", str(self.rank)))

    def conv(self, filters=None, name="Conv#D", **settings):
        return self.kind(name)(
            filters or self.pick(1, 3, 4, 6, 8, 12),
            self.pick(1, 2, 3),
            padding="same",
            use_bias=self.pick(True, False),
            activation=self.pick(None, None, "leaky_relu", "softplus"),
            **self.format,
            **settings,
        )

    def along(self, entry):
        return (slice(None), entry) if self.first else (..., entry)

    def grow(self, x, blocks):
        for _ in range(blocks):
            x = self.pick(*self.blocks)(x)
            if self.width(x) > 40:
                x = self.conv()(x)
            self.seen.append(x)
        return x

    def model(self):
        size = (4,) * self.rank
        inputs = [
            keras.Input((c, *size) if self.first else (*size, c))
            for c in (3, 2)[: self.pick(1, 1, 2)]
        ]
        self.seen = list(inputs)
        x = self.conv(8)(layers.Concatenate(self.axis)(inputs) if inputs[1:] else inputs[0])
        x = self.grow(x, self.rng.integers(2, 8))
        pool = self.pick(layers.Flatten, self.kind("GlobalAveragePooling#D"))(**self.format)
        outputs = [layers.Dense(3)(layers.Dense(6, "softplus")(pool(x)))]
        if self.rng.random() < 0.2:
            outputs.append(self.conv()(self.pick(*self.seen)))
        return randomised(keras.Model(inputs if inputs[1:] else inputs[0], outputs), 0)

    def block_conv(self, x):
        return self.conv(name=self.pick("Conv#D", "Conv#DTranspose"))(x)

    def block_separable(self, x):
        if self.rank == 3:
            return x
        multiplier = {"depth_multiplier": self.pick(1, 2)}
        if self.pick(0, 1):
            return self.conv(name="SeparableConv#D", **multiplier)(x)
        return self.kind("DepthwiseConv#D")(3, padding="same", **multiplier, **self.format)(x)

    def block_grouped(self, x):
        groups = self.pick(*[n for n in range(1, self.width(x) + 1) if self.width(x) % n == 0])
        return self.conv(groups * self.pick(1, 2, 3), groups=groups)(x)

    def block_norm(self, x):
        return self.pick(layers.BatchNormalization, layers.Normalization)(axis=self.axis)(x)

    def block_activation(self, x):
        return self.pick(
            layers.PReLU(),
            layers.LeakyReLU(),
            layers.Activation("softsign"),
            layers.Dropout(0.5),
            ops.silu,
            lambda x: 1 - 0.5 * x,
        )(x)

    def block_constant(self, x):
        shape = (-1, *[1] * self.rank) if self.first else (-1,)
        return ops.multiply(
            x, self.rng.uniform(1, 2, self.width(x)).astype("float32").reshape(shape)
        )

    def block_pool(self, x):
        name = self.pick("MaxPooling#D", "AveragePooling#D")
        return self.kind(name)(3, 1, "same", **self.format)(x)

    def block_residual(self, x):
        branch = self.conv(self.width(x))(self.conv()(x))
        return self.pick(layers.Add(), layers.Average(), layers.Subtract(), sum)([x, branch])

    def block_join_earlier(self, x):
        alike = [tensor for tensor in self.seen if tensor.shape == x.shape]
        return x + self.pick(*alike) if alike else x

    def block_concatenate(self, x):
        parts = [x, *(self.pick(*self.seen) for _ in range(self.pick(1, 2)))]
        return self.pick(layers.Concatenate(self.axis), lambda p: ops.concatenate(p, self.axis))(
            parts
        )

    def block_gate(self, x):
        gate = self.kind("GlobalAveragePooling#D")(**self.format)(x)
        width = self.pick(self.width(x), 1)
        gate = layers.Dense(width, "sigmoid")(layers.Dense(4, "softplus")(gate))
        ones = (1,) * self.rank
        return x * layers.Reshape((width, *ones) if self.first else (*ones, width))(gate)

    def block_split(self, x):
        if self.width(x) < 2:
            return x
        left, right = ops.split(x, [int(self.rng.integers(1, self.width(x)))], self.axis)
        return ops.concatenate([right, self.conv()(right), left], self.axis)

    def block_slice(self, x):
        start = int(self.rng.integers(self.width(x)))
        return x[self.along(slice(start, None, self.pick(None, None, 2)))]

    def block_reorder(self, x):
        order = self.rng.permutation(self.width(x)).tolist()
        return self.pick(
            lambda: ops.take(x, order, self.axis),
            lambda: ops.flip(x, self.axis),
            lambda: ops.roll(x, 1, self.axis),
            lambda: ops.repeat(x, 2, self.axis),
        )()

    def block_padded_shortcut(self, x):
        widths = [(0, 0)] * len(x.shape)
        widths[self.axis] = (1, 2)
        return ops.pad(x, widths) + self.conv(self.width(x) + 3)(x)

    def block_shuffle(self, x):
        if self.width(x) % 2:
            return x
        at, shape = self.axis % len(x.shape), list(x.shape[1:])
        paired = layers.Reshape([*shape[: at - 1], 2, self.width(x) // 2, *shape[at:]])(x)
        return ops.reshape(ops.swapaxes(paired, at, at + 1), (-1, *shape))

    def block_dense_to_image(self, x):
        width, size = self.pick(2, 4, 6), (4,) * self.rank
        flat = layers.Dense(width * 4**self.rank)(layers.Flatten(**self.format)(x))
        return layers.Reshape((width, *size) if self.first else (*size, width))(flat)

    def block_dense_on_the_last_axis(self, x):
        return layers.Dense(4 if self.first else 6)(x)

    def block_shared(self, x):
        shared = self.conv(self.width(x))
        return (
            shared(shared(x))
            if self.pick(0, 1)
            else shared(x) + shared(self.conv(self.width(x))(x))
        )

    def block_nested(self, x):
        if self.pick(0, 1):
            return keras.Sequential([keras.Input(x.shape[1:]), self.conv(), self.conv()])(x)
        outer, self.seen = self.seen, [keras.Input(x.shape[1:])]
        inner = keras.Model(self.seen[0], self.conv()(self.grow(self.seen[0], 1)))
        self.seen = outer
        return inner(x) if self.pick(0, 1) else inner(x) + inner(self.conv(self.width(x))(x))

    def block_without_a_rule(self, x):
        mixing = self.pick(
            layers.Softmax(self.axis),
            layers.Lambda(lambda x: ops.flip(x, self.axis), lambda shape: shape),
            lambda x: x - ops.mean(x, self.axis, keepdims=True) / 2,
        )
        return mixing(x)


def check_random_graph(seed):
    """Cut one graph twice over, and return the share of its parameters left after the first."""
    model, shares = Builder(seed).model(), []
    for keep in (np.random.default_rng(seed).uniform(0.2, 0.9), 0.6)[: 1 + (seed % 4 == 0)]:
        plan = ks.KernelSelector(keep, "random", seed=seed).select(model)
        small = ks.prune_and_transplant(model, plan)
        assert_exact(model, small, plan.kept, inputs_for(model, 4, seed))
        shares.append(small.count_params() / model.count_params())
        model = small
    return shares[0]
