// The Fourier block's weights: one complex matrix product for each mode and head.
#include "product.cuh"

namespace tsbias {
namespace {

// A complex matrix whose parts alternate along each row.
struct Interleaved {
  Matrix parts;

  TSBIAS_DEVICE Complex<Quad> fetch(int64_t row, int64_t column) const {
    return {parts.fetch(row, 2 * column), parts.fetch(row, 2 * column + 4)};
  }

  TSBIAS_DEVICE Complex<Quad> decode(const Complex<Quad>& fetched) const {
    const Quad a = parts.decode(fetched.real), b = parts.decode(fetched.imag);
    return {{{a[0], a[2], b[0], b[2]}}, {{a[1], a[3], b[1], b[3]}}};
  }

  TSBIAS_DEVICE void store(int64_t row, int64_t column, const Complex<Quad>& z) const {
    parts.store(row, 2 * column, {{z.real[0], z.imag[0], z.real[1], z.imag[1]}});
    parts.store(row, 2 * column + 4, {{z.real[2], z.imag[2], z.real[3], z.imag[3]}});
  }
};

// One mode and head.
struct Mixer {
  Split place;
  int64_t in_width, out_width;

  TSBIAS_DEVICE Mixer(int64_t item, const View& weight)
      : place(split(item, weight.size[1])),
        in_width(weight.size[2]),
        out_width(weight.size[3] / 2) {}

  TSBIAS_DEVICE ComplexMatrix input(const View& view) const {
    return head_of_spectrum(view, 0, place.outer, place.inner, in_width);
  }

  TSBIAS_DEVICE ComplexMatrix output(const View& view) const {
    return head_of_spectrum(view, 0, place.outer, place.inner, out_width);
  }

  TSBIAS_DEVICE Interleaved weight(const View& view) const {
    return {{view, 2, view.offset(place.outer, place.inner), view.size[3]}};
  }
};

__global__ void __launch_bounds__(kProductThreads, 4)
    mix_kernel(ProductTiles tiles, View spectrum, View weight, View mixed) {
  const auto tile = tiles.own();
  const Mixer mixer(tile.item, weight);
  store_tile<AsComplex>(mixer.input(spectrum), mixer.weight(weight), mixer.in_width, tile.row,
                        tile.column, 1, mixer.output(mixed));
}

__global__ void __launch_bounds__(kProductThreads, 4)
    grad_spectrum_kernel(ProductTiles tiles, View grad, View weight, View grad_spectrum) {
  const auto tile = tiles.own();
  const Mixer mixer(tile.item, weight);
  store_tile<AsComplex>(mixer.output(grad), transposed(conjugate(mixer.weight(weight))),
                        mixer.out_width, tile.row, tile.column, 1, mixer.input(grad_spectrum));
}

__global__ void __launch_bounds__(kProductThreads, 4)
    grad_weight_kernel(ProductTiles tiles, View grad, View spectrum, View grad_weight) {
  const auto tile = tiles.own();
  const Mixer mixer(tile.item, grad_weight);
  store_tile<AsComplex>(transposed(conjugate(mixer.input(spectrum))), mixer.output(grad),
                        grad.size[0], tile.row, tile.column, 1, mixer.weight(grad_weight));
}

}  // namespace

void mix_modes_forward(View spectrum, View weight, View mixed) {
  Queue queue(spectrum);
  const ProductTiles tiles(weight.size[0] * weight.size[1], spectrum.size[0], weight.size[3] / 2);
  queue.launch(mix_kernel, tiles.grid(kProductThreads), tiles, spectrum, weight, mixed);
}

void mix_modes_backward(View grad, View spectrum, View weight, View grad_spectrum,
                        View grad_weight) {
  Queue queue(spectrum);
  const int64_t mixers = weight.size[0] * weight.size[1];
  const ProductTiles inputs(mixers, spectrum.size[0], weight.size[2]);
  queue.launch(grad_spectrum_kernel, inputs.grid(kProductThreads), inputs, grad, weight,
               grad_spectrum);
  const ProductTiles weights(mixers, weight.size[2], weight.size[3] / 2);
  queue.launch(grad_weight_kernel, weights.grid(kProductThreads), weights, grad, spectrum,
               grad_weight);
}

}  // namespace tsbias
