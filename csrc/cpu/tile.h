// Small float32 matrices in a thread's cache, and their products. Rows are padded to whole vectors,
// so work on a tile needs no tail loop and no second type.
#pragma once

#include <memory>
#include <vector>

#include "vector.h"

namespace tsbias {

// The left side of a product. Its elements are read one by one, so transposing it is free.
struct Factor {
  const float* data;
  int64_t row_stride, column_stride;
};

struct Tile {
  float* data;
  int64_t rows, columns, stride;

  TSBIAS_INLINE float* operator[](int64_t row) const { return data + row * stride; }
  TSBIAS_INLINE Vec get(int64_t row, int64_t i) const { return Vec::loadu((*this)[row] + i); }
  TSBIAS_INLINE void set(int64_t row, int64_t i, const Vec& x) const { x.store((*this)[row] + i); }

  Tile corner(int64_t height, int64_t width) const { return {data, height, width, stride}; }
  operator Factor() const { return {data, stride, 1}; }
  Factor transposed() const { return {data, 1, stride}; }

  TSBIAS_INLINE void load_row(int64_t row, Row from) const {
    float* to = (*this)[row];
    for (int64_t i = 0; i < from.width; i += kLanes) from.load(i).store(to + i);
  }

  TSBIAS_INLINE void store_row(int64_t row, Row to) const {
    const float* from = (*this)[row];
    for (int64_t i = 0; i < to.width; i += kLanes) to.store(i, Vec::loadu(from + i));
  }

  void load(Rows from) const;
  void store(Rows to) const;
  void clear() const;
};

// A tile with its own memory, which starts as zeros.
class Buffer : public Tile {
 public:
  Buffer(int64_t rows, int64_t columns);

 private:
  std::unique_ptr<Vec[]> memory_;
};

// A copy of a vector that may be missing.
Buffer row_or_zeros(const View& vector, int64_t width);

// to = fromᵀ
void transpose(const Tile& from, const Tile& to);

// out = scale · left · right, added to what `out` holds if `accumulate`.
void multiply(Factor left, const Tile& right, const Tile& out, float scale = 1,
              bool accumulate = false);

// Softmax down each column, in place; and its gradient, which replaces `grad`.
void softmax_columns(const Tile& x);
void softmax_columns_backward(const Tile& softmax, const Tile& grad);

struct ComplexTile {
  Buffer real, imag;

  ComplexTile(int64_t rows, int64_t columns) : real(rows, columns), imag(rows, columns) {}

  TSBIAS_INLINE Complex<Vec> get(int64_t row, int64_t i) const {
    return {real.get(row, i), imag.get(row, i)};
  }
  TSBIAS_INLINE void set(int64_t row, int64_t i, const Complex<Vec>& z) const {
    real.set(row, i, z.real);
    imag.set(row, i, z.imag);
  }

  operator Complex<Factor>() const { return {real, imag}; }
  Complex<Factor> transposed() const { return {real.transposed(), imag.transposed()}; }

  // One head of a spectrum [B, M, 2, H·E], with its rows along `axis`, at `index` on the other.
  void load(const View& spectrum, int axis, int64_t index, int64_t head) const;
  void store(const View& spectrum, int axis, int64_t index, int64_t head) const;
};

enum class Conjugate { neither, left, right };

void transpose(const ComplexTile& from, const ComplexTile& to);
void multiply(Complex<Factor> left, const ComplexTile& right, const ComplexTile& out,
              float scale = 1, Conjugate conjugate = Conjugate::neither);

// Runs `body(begin, end, sums)` on ranges of rows in parallel. Each adds to its own zeroed row of
// `sums` for each of `totals`; they are added up in order, so the result is repeatable.
template <typename Body>
void sum_over_rows(int64_t rows, int64_t width, std::initializer_list<View> totals,
                   const Body& body) {
  const int64_t count = totals.size();
  const int64_t parts = std::min<int64_t>(at::get_num_threads(), ceil_div(rows, grain(width)));
  const Buffer sums(parts * count, width);
  parallel_for(0, parts, 1, [&](int64_t begin, int64_t end) {
    for (int64_t part = begin; part < end; ++part) {
      body(rows * part / parts, rows * (part + 1) / parts,
           Tile{sums[part * count], count, width, sums.stride});
    }
  });
  int64_t index = 0;
  for (const View& total : totals) {
    for (int64_t i = 0; total && i < width; i += kLanes) {
      Vec sum(0.f);
      for (int64_t part = 0; part < parts; ++part) sum += sums.get(part * count + index, i);
      Row(total, 0, width).store(i, sum);
    }
    ++index;
  }
}

}  // namespace tsbias
