// The matrix product inside a kernel, real or complex, on operands that are made as they are read.
//
// An operand is anything with a Matrix's `fetch` and `decode`, and its zeros past the edges. A
// block computes a tile of 32 × 64, and each thread 4 × 4 of it in registers. The operands pass
// through shared memory in panels, and the next panel is on its way while the last is multiplied.
#pragma once

#include <type_traits>

#include "block.cuh"

namespace tsbias {

constexpr int kProductThreads = 128, kTileRows = 32, kTileColumns = 64;
using ProductTiles = Tiles<kTileRows, kTileColumns>;
using ProductBands = Tiles<kTileRows, 1>;  // for blocks that each take whole rows

// What a product multiplies, and how.
struct Real {
  using Value = Quad;
  static constexpr int kParts = 1;

  TSBIAS_DEVICE static Quad& part(Quad& x, int) { return x; }

  TSBIAS_DEVICE static void add(Quad& sum, const Quad& left, int row, const Quad& right) {
    sum += right * left[row];
  }
};

// Real part by real part, and imaginary by imaginary.
struct ByParts {
  using Value = Complex<Quad>;
  static constexpr int kParts = 2;

  TSBIAS_DEVICE static Quad& part(Value& z, int index) { return index ? z.imag : z.real; }

  TSBIAS_DEVICE static void add(Value& sum, const Value& left, int row, const Value& right) {
    sum.real += right.real * left.real[row];
    sum.imag += right.imag * left.imag[row];
  }
};

struct AsComplex : ByParts {
  TSBIAS_DEVICE static void add(Value& sum, const Value& left, int row, const Value& right) {
    sum.real = sum.real + right.real * left.real[row] - right.imag * left.imag[row];
    sum.imag = sum.imag + right.imag * left.real[row] + right.real * left.imag[row];
  }
};

// Marks an operand as transposed. It is still read as it is stored.
template <typename Operand>
struct Transposed : Operand {};

template <typename Operand>
TSBIAS_DEVICE Transposed<Operand> transposed(const Operand& operand) {
  return {operand};
}

template <typename Operand>
struct IsTransposed : std::false_type {};

template <typename Operand>
struct IsTransposed<Transposed<Operand>> : std::true_type {};

template <typename Operand>
struct Conjugate : Operand {
  TSBIAS_DEVICE Complex<Quad> decode(const Complex<Quad>& fetched) const {
    const Complex<Quad> z = Operand::decode(fetched);
    return {z.real, z.imag * -1.f};
  }
};

template <typename Operand>
TSBIAS_DEVICE Conjugate<Operand> conjugate(const Operand& operand) {
  return {operand};
}

// [depth, kSide] of one operand. A row's quads are permuted by the row's number, so that a warp
// that writes down a column hits 32 different banks.
template <typename Rule, int kSide>
struct Panel {
  static constexpr int kDepth = 32 / Rule::kParts;
  Quad quads[Rule::kParts][kDepth][kSide / 4];

  TSBIAS_DEVICE Quad& at(int part, int depth, int quad) {
    return quads[part][depth][quad ^ (depth / 4 * Rule::kParts)];
  }

  TSBIAS_DEVICE typename Rule::Value get(int depth, int quad) {
    typename Rule::Value value;
#pragma unroll
    for (int p = 0; p < Rule::kParts; ++p) Rule::part(value, p) = at(p, depth, quad);
    return value;
  }
};

// A thread's share of a panel, on its way from an operand whose quads may run along the depth.
template <typename Rule, int kSide, bool kAlongDepth>
class Feed {
  static constexpr int kDepth = Panel<Rule, kSide>::kDepth;
  static constexpr int kPerRow = (kAlongDepth ? kDepth : kSide) / 4;
  static constexpr int kCount = kSide * kDepth / 4 / kProductThreads;
  typename Rule::Value held_[kCount];

  TSBIAS_DEVICE static int row(int n) { return (threadIdx.x + n * kProductThreads) / kPerRow; }
  TSBIAS_DEVICE static int quad() { return threadIdx.x % kPerRow; }

 public:
  template <typename Operand>
  TSBIAS_DEVICE void fetch(const Operand& operand, int64_t side, int64_t depth) {
    const int64_t top = kAlongDepth ? side : depth, left = kAlongDepth ? depth : side;
#pragma unroll
    for (int n = 0; n < kCount; ++n) held_[n] = operand.fetch(top + row(n), left + 4 * quad());
  }

  template <typename Operand>
  TSBIAS_DEVICE void put(const Operand& operand, Panel<Rule, kSide>& panel) const {
#pragma unroll
    for (int n = 0; n < kCount; ++n) {
      typename Rule::Value value = operand.decode(held_[n]);
#pragma unroll
      for (int p = 0; p < Rule::kParts; ++p) {
        const Quad& x = Rule::part(value, p);
        if constexpr (kAlongDepth) {
#pragma unroll
          for (int i = 0; i < 4; ++i) panel.at(p, 4 * quad() + i, row(n) / 4)[row(n) % 4] = x[i];
        } else {
          panel.at(p, row(n), quad()) = x;
        }
      }
    }
  }
};

// Calls emit(row, column, quad) over the tile of scale · left · right whose corner is (top, start),
// also past the product's edges. All kProductThreads threads must call it.
template <typename Rule, typename Left, typename Right, typename Emit>
TSBIAS_DEVICE void multiply_tile(const Left& left, const Right& right, int64_t depth, int64_t top,
                                 int64_t start, float scale, const Emit& emit) {
  constexpr int kDepth = Panel<Rule, kTileRows>::kDepth;
  auto& left_panel = shared<Panel<Rule, kTileRows>>();
  auto& right_panel = shared<Panel<Rule, kTileColumns>>();
  Feed<Rule, kTileRows, !IsTransposed<Left>::value> left_feed;
  Feed<Rule, kTileColumns, IsTransposed<Right>::value> right_feed;
  const int down = threadIdx.x / (kTileColumns / 4), across = threadIdx.x % (kTileColumns / 4);
  typename Rule::Value sums[4] = {};

  for (int64_t next = 0;; next += kDepth) {
    if (next < depth) {
      left_feed.fetch(left, top, next);
      right_feed.fetch(right, start, next);
    }
    if (next > 0) {
#pragma unroll 8
      for (int k = 0; k < kDepth; ++k) {
        const auto a = left_panel.get(k, down), b = right_panel.get(k, across);
#pragma unroll
        for (int r = 0; r < 4; ++r) Rule::add(sums[r], a, r, b);
      }
      __syncthreads();  // the panels have been read
    }
    if (next >= depth) break;
    left_feed.put(left, left_panel);
    right_feed.put(right, right_panel);
    __syncthreads();  // the panels are full
  }

#pragma unroll
  for (int r = 0; r < 4; ++r) {
#pragma unroll
    for (int p = 0; p < Rule::kParts; ++p) Rule::part(sums[r], p) = Rule::part(sums[r], p) * scale;
    emit(top + 4 * down + r, start + 4 * across, sums[r]);
  }
}

// Writes the tile into `out`.
template <typename Rule, typename Left, typename Right, typename Out>
TSBIAS_DEVICE void store_tile(const Left& left, const Right& right, int64_t depth, int64_t top,
                              int64_t start, float scale, const Out& out) {
  multiply_tile<Rule>(left, right, depth, top, start, scale,
                      [&](int64_t row, int64_t column, const typename Rule::Value& value) {
                        out.store(row, column, value);
                      });
}

// Writes the kTileRows rows from `top` on, all their `columns`, into `out`.
template <typename Rule, typename Left, typename Right, typename Out>
TSBIAS_DEVICE void store_band(const Left& left, const Right& right, int64_t depth, int64_t top,
                              int64_t columns, float scale, const Out& out) {
  for (int64_t start = 0; start < columns; start += kTileColumns) {
    store_tile<Rule>(left, right, depth, top, start, scale, out);
  }
}

// Has a warp call body(row) for each of a band's rows, between two of its products.
template <typename Body>
TSBIAS_DEVICE void for_rows_of_band(int64_t top, int64_t rows, const Body& body) {
  __syncthreads();  // the band has been written
  for (int64_t row = top + warp_index(); row < top + kTileRows && row < rows;
       row += kProductThreads / kWarp) {
    body(row);
  }
  __syncthreads();  // the band has been reworked
}

}  // namespace tsbias
