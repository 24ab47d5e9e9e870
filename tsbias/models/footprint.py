"""Lower bounds on the size of a model, which are known before it is built."""

from typing import NamedTuple

from tsbias.config import ModelConfig
from tsbias.models.fedformer_wavelet import BLOCK_MODES, block_width
from tsbias.models.lstnet import SKIP_WIDTH


class Footprint(NamedTuple):
    weights: int
    values: int  # that training holds for one window; two 16-bit values count as one


def footprint(config: ModelConfig, channels: int) -> Footprint:
    """A user's own model is unknown, so it counts as nothing."""
    width, outputs = config.d_model, config.pred_len * channels
    match config.model:
        case "informer" | "autoformer" | "fedformer" | "fedformer-wavelet":
            weights = 2 * (config.e_layers + config.d_layers) * width * (width + config.d_ff)
            steps = config.seq_len + config.d_layers * config.pred_len
            return Footprint(
                weights + _wavelet_weights(config), steps * (4 * width + config.d_ff) // 2
            )
        case "pyraformer":
            layer = width * (4 * config.n_heads * config.pyramid_head_width + 2 * config.d_ff)
            projection = (len(config.pyramid_strides) + 1) * width * outputs
            return Footprint(config.e_layers * layer + projection, config.seq_len * width)
        case "lstnet":
            projection = (width + config.skip_period * SKIP_WIDTH) * outputs
            weights = 6 * width * (channels + width) + projection
            return Footprint(weights, 3 * config.seq_len * (channels + width))
        case "dlinear":
            return Footprint(2 * config.seq_len * config.pred_len, config.seq_len * channels)
    return Footprint(0, 0)


def _wavelet_weights(config: ModelConfig) -> int:
    """Each self attention has three complex matrices for each mode of its finest level."""
    if config.model != "fedformer-wavelet":
        return 0
    blocks = [config.seq_len] * config.e_layers
    blocks += [config.start_len + config.pred_len] * config.d_layers
    modes = sum(min(BLOCK_MODES, config.modes, length // 4) for length in blocks)
    return 6 * modes * block_width(config) ** 2
