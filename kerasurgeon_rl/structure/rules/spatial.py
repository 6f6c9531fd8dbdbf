"""Operations over height and width that treat each channel alone."""

import numpy as np
from keras import ops

from kerasurgeon_rl.structure.rules.table import built_in
from kerasurgeon_rl.structure.site import Site


@built_in("""MaxPooling#D AveragePooling#D AdaptiveMaxPooling#D AdaptiveAveragePooling#D
    GlobalMaxPooling#D GlobalAveragePooling#D ZeroPadding#D Cropping#D UpSampling#D Resizing
    CenterCrop RandomCrop RandomFlip RandomRotation RandomTranslation RandomZoom RandomShear""")
@built_in(
    "MaxPool AveragePool AdaptiveMaxPool AdaptiveAveragePool Resize PadImages CropImages", "ops"
)
def each_channel_alone(site: Site) -> None:
    site.give(site.channels(site.channel_axis), site.channel_axis)


@built_in("DepthToSpace SpaceToDepth", "ops")
def between_depth_and_space(site: Site) -> None:
    # Backends order the channels differently, so let this one show where each goes.
    channels, axis, block = (
        site.channels(site.channel_axis),
        site.channel_axis,
        site.layer.block_size,
    )
    numbers = np.broadcast_to(
        np.arange(len(channels), dtype=np.float32), (1, block, block, len(channels))
    )
    moved = ops.convert_to_numpy(site.layer.call(np.moveaxis(numbers, -1, axis).copy()))
    sources = channels[np.moveaxis(moved, axis, -1).reshape(-1, moved.shape[axis]).astype(int)]
    site.give(site.tie(sources.max(axis=0), sources)[0], axis)
