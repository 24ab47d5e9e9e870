// The Fourier transform at chosen modes. Steps t and L - t have the same cosine and opposite sines,
// so their sum and their difference each need only half the basis.
#include "product.cuh"

namespace tsbias {
namespace {

using BasisTiles = Tiles<1, kThreads>;

TSBIAS_DEVICE bool has_mirror(int64_t t, int64_t length) { return t > 0 && 2 * t < length; }

__global__ void __launch_bounds__(kThreads, 4)
    basis_kernel(BasisTiles tiles, View modes, int64_t length, bool normalise, View basis) {
  const auto tile = tiles.own();
  const int64_t t = tile.column + threadIdx.x, mode = *modes.at<int64_t>(tile.row) % length;
  if (t >= basis.size[3]) return;
  float sine, cosine;
  sincospif(static_cast<float>(2 * (mode * t % length)) / length, &sine, &cosine);
  const float weight = normalise ? inverse_weight(mode, length) : 1;
  spectrum_of(basis, 0).set(tile.row, t, {weight * cosine, -weight * sine});
}

// exp(-2πi · mode · t / L), as [1, M, 2, L/2 + 1].
View half_basis(Queue& queue, const View& modes, int64_t length, bool normalise) {
  const View basis = queue.scratch({1, modes.size[0], 2, length / 2 + 1});
  const BasisTiles tiles(1, basis.size[1], basis.size[3]);
  queue.launch(basis_kernel, tiles.grid(kThreads), tiles, modes, length, normalise, basis);
  return basis;
}

// A series as L/2 + 1 rows, whose real part meets the cosines and whose imaginary part the sines.
struct Folded {
  Matrix steps;

  TSBIAS_DEVICE Complex<Quad> fetch(int64_t t, int64_t column) const {
    if (2 * t > steps.rows) return {};
    return {steps.fetch(t, column),
            has_mirror(t, steps.rows) ? steps.fetch(steps.rows - t, column) : Quad{}};
  }

  TSBIAS_DEVICE Complex<Quad> decode(const Complex<Quad>& fetched) const {
    const Quad early = steps.decode(fetched.real), late = steps.decode(fetched.imag);
    return {early + late, early - late};
  }

  TSBIAS_DEVICE void store(int64_t t, int64_t column, const Complex<Quad>& z) const {
    if (2 * t <= steps.rows) steps.store(t, column, z.real + z.imag);
    if (has_mirror(t, steps.rows)) steps.store(steps.rows - t, column, z.real - z.imag);
  }
};

__global__ void __launch_bounds__(kProductThreads, 4)
    to_spectrum_kernel(ProductTiles tiles, View x, View basis, View spectrum) {
  const auto tile = tiles.own();
  store_tile<ByParts>(spectrum_of(floats(basis), 0), Folded{item_of(x, tile.item)}, basis.size[3],
                      tile.row, tile.column, 1, spectrum_of(spectrum, tile.item));
}

__global__ void __launch_bounds__(kProductThreads, 4)
    from_spectrum_kernel(ProductTiles tiles, View spectrum, View basis, View x) {
  const auto tile = tiles.own();
  store_tile<ByParts>(transposed(spectrum_of(floats(basis), 0)), spectrum_of(spectrum, tile.item),
                      basis.size[1], tile.row, tile.column, 1, Folded{item_of(x, tile.item)});
}

}  // namespace

void to_spectrum(View x, View modes, bool normalise, View spectrum) {
  Queue queue(x);
  const View basis = half_basis(queue, modes, x.size[1], normalise);
  const ProductTiles tiles(x.size[0], modes.size[0], x.size[2]);
  queue.launch(to_spectrum_kernel, tiles.grid(kProductThreads), tiles, x, basis, spectrum);
}

void from_spectrum(View spectrum, View modes, Unused, bool normalise, Unused, View x) {
  Queue queue(x);
  const View basis = half_basis(queue, modes, x.size[1], normalise);
  const ProductTiles tiles(x.size[0], basis.size[3], x.size[2]);
  queue.launch(from_spectrum_kernel, tiles.grid(kProductThreads), tiles, spectrum, basis, x);
}

}  // namespace tsbias
