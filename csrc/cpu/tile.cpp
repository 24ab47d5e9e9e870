#include "tile.h"

namespace tsbias {
namespace {

// The block of a product that is summed in registers: 24 of 32, or 12 of 16.
constexpr int kBlockRows = 6;
#if defined(CPU_CAPABILITY_AVX512) || defined(__aarch64__)
constexpr int kBlockVectors = 4;
#elif defined(CPU_CAPABILITY_AVX2)
constexpr int kBlockVectors = 2;
#else
constexpr int kBlockVectors = 1;
#endif

// Sums run this far at a time, so that the right side's panel stays in the first-level cache.
constexpr int64_t kBlockDepth = 128;

struct Block {
  Factor left;
  Tile right, out;
  float scale;
  bool accumulate;
};

// Takes the largest instance that fits `block.out`.
template <int Height, int Vectors>
void multiply_block(const Block& block) {
  if constexpr (Height > 1) {
    if (block.out.rows < Height) return multiply_block<Height - 1, Vectors>(block);
  }
  if constexpr (Vectors > 1) {
    if (block.out.columns <= (Vectors - 1) * kLanes) {
      return multiply_block<Height, Vectors - 1>(block);
    }
  }
  const auto [left, right, out, scale, accumulate] = block;
  Vec sums[Height][Vectors];
#pragma GCC unroll 24
  for (int n = 0; n < Height * Vectors; ++n) sums[n / Vectors][n % Vectors] = Vec(0.f);
  for (int64_t k = 0; k < right.rows; ++k) {
    const float* column = left.data + k * left.column_stride;
#pragma GCC unroll 24
    for (int n = 0; n < Height * Vectors; ++n) {
      const int r = n / Vectors, v = n % Vectors;
      const Vec element(column[r * left.row_stride]);
      sums[r][v] = at::vec::fmadd(element, right.get(k, v * kLanes), sums[r][v]);
    }
  }
#pragma GCC unroll 24
  for (int n = 0; n < Height * Vectors; ++n) {
    const int r = n / Vectors, v = n % Vectors;
    const Vec before = accumulate ? out.get(r, v * kLanes) : Vec(0.f);
    out.set(r, v * kLanes, at::vec::fmadd(sums[r][v], Vec(scale), before));
  }
}

Rows head_rows(const View& spectrum, int axis, int64_t index, int64_t part, int64_t head,
               int64_t width) {
  const int64_t offset = index * spectrum.stride[1 - axis] + part * spectrum.stride[2];
  return {spectrum, axis, offset + head * width, width};
}

}  // namespace

void Tile::load(Rows from) const {
  for (int64_t row = 0; row < rows; ++row) load_row(row, from.streamed(row));
}

void Tile::store(Rows to) const {
  for (int64_t row = 0; row < rows; ++row) store_row(row, to.streamed(row));
}

void Tile::clear() const { std::fill_n(data, rows * stride, 0.f); }

Buffer::Buffer(int64_t rows, int64_t columns)
    : Tile{nullptr, rows, columns, round_up(columns, kLanes)},
      memory_(new Vec[rows * stride / kLanes]) {
  data = reinterpret_cast<float*>(memory_.get());
  clear();
}

Buffer row_or_zeros(const View& vector, int64_t width) {
  Buffer row(1, width);
  if (vector) row.load_row(0, Row(vector, 0, width));
  return row;
}

void transpose(const Tile& from, const Tile& to) {
  at::vec::transpose_mxn<float>(from.data, from.stride, to.data, to.stride, from.rows,
                                from.columns);
}

void multiply(Factor left, const Tile& right, const Tile& out, float scale, bool accumulate) {
  for (int64_t column = 0; column < out.columns; column += kBlockVectors * kLanes) {
    const int64_t width = out.columns - column;
    for (int64_t k = 0; k < right.rows; k += kBlockDepth) {
      const Tile panel{right[k] + column, std::min(kBlockDepth, right.rows - k), width,
                       right.stride};
      for (int64_t row = 0; row < out.rows; row += kBlockRows) {
        Factor rows = left;
        rows.data += row * left.row_stride + k * left.column_stride;
        const Tile corner{out[row] + column, out.rows - row, width, out.stride};
        multiply_block<kBlockRows, kBlockVectors>({rows, panel, corner, scale, accumulate || k});
      }
    }
  }
}

void softmax_columns(const Tile& x) {
  for (int64_t i = 0; i < x.columns; i += kLanes) {
    Vec largest = x.get(0, i), sum(0.f);
    for (int64_t row = 1; row < x.rows; ++row) largest = at::vec::maximum(largest, x.get(row, i));
    for (int64_t row = 0; row < x.rows; ++row) {
      const Vec weight = Math<Vec>::exp(x.get(row, i) - largest);
      x.set(row, i, weight);
      sum += weight;
    }
    // The fast exponential drops NaN; `largest` brings it back.
    const Vec scale = sum.reciprocal() + (largest - largest);
    for (int64_t row = 0; row < x.rows; ++row) x.set(row, i, x.get(row, i) * scale);
  }
}

void softmax_columns_backward(const Tile& softmax, const Tile& grad) {
  for (int64_t i = 0; i < grad.columns; i += kLanes) {
    Vec mean(0.f);
    for (int64_t row = 0; row < grad.rows; ++row) mean += softmax.get(row, i) * grad.get(row, i);
    for (int64_t row = 0; row < grad.rows; ++row) {
      grad.set(row, i, softmax.get(row, i) * (grad.get(row, i) - mean));
    }
  }
}

void ComplexTile::load(const View& spectrum, int axis, int64_t index, int64_t head) const {
  real.load(head_rows(spectrum, axis, index, 0, head, real.columns));
  imag.load(head_rows(spectrum, axis, index, 1, head, real.columns));
}

void ComplexTile::store(const View& spectrum, int axis, int64_t index, int64_t head) const {
  real.store(head_rows(spectrum, axis, index, 0, head, real.columns));
  imag.store(head_rows(spectrum, axis, index, 1, head, real.columns));
}

void transpose(const ComplexTile& from, const ComplexTile& to) {
  transpose(from.real, to.real);
  transpose(from.imag, to.imag);
}

void multiply(Complex<Factor> left, const ComplexTile& right, const ComplexTile& out, float scale,
              Conjugate conjugate) {
  const float left_sign = conjugate == Conjugate::left ? -1 : 1;
  const float right_sign = conjugate == Conjugate::right ? -1 : 1;
  multiply(left.real, right.real, out.real, scale);
  multiply(left.imag, right.real, out.imag, scale * left_sign);
  multiply(left.imag, right.imag, out.real, -scale * left_sign * right_sign, true);
  multiply(left.real, right.imag, out.imag, scale * right_sign, true);
}

}  // namespace tsbias
