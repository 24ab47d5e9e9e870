// The CPU's memory for results, and its large matrix products.
#include "device.h"

#include <ATen/Context.h>
#include <ATen/EmptyTensor.h>
#include <ATen/ops/mm.h>
#include <c10/core/CPUAllocator.h>

#include "pool.h"

#if defined(__x86_64__) && defined(__ELF__)
// torch's own way into oneDNN, which it takes for bf16 but not for float32, where MKL runs at half
// the speed on AMD processors. It has no public header; as a weak symbol, it may also be absent.
namespace at::native {
__attribute__((weak, visibility("default"))) void mkldnn_matmul(const Tensor& left,
                                                                const Tensor& right,
                                                                const Tensor& out, float beta,
                                                                float alpha);
}
#define TSBIAS_ONEDNN
#endif

namespace tsbias {

std::vector<std::string> served_ops() {
  return {"probsparse",    "dft",       "mix_modes", "attend_modes", "auto_correlation",
          "decomposition", "wavebound", "dropout",   "gelu",         "norm",
          "linear"};
}

at::Tensor empty(const at::Tensor&, const std::vector<int64_t>& shape, at::ScalarType dtype) {
#ifdef __SANITIZE_ADDRESS__
  c10::Allocator* allocator = c10::GetCPUAllocator();  // a reused block would hide an overrun
#else
  c10::Allocator* allocator = &Pool::instance();
#endif
  const c10::DispatchKeySet cpu(c10::DispatchKey::CPU);
  return at::detail::empty_generic(shape, allocator, cpu, dtype, std::nullopt);
}

void empty_cache() { Pool::instance().release(); }

static void multiply_matrices(const at::Tensor& left, const at::Tensor& right, at::Tensor& out) {
#ifdef TSBIAS_ONEDNN
  // Only plain products of full matrices go this way: adding to a single row of `out` overruns a
  // buffer in oneDNN 3.12.
  const bool thin = std::min({left.size(0), left.size(1), right.size(1)}) < 16;
  if (!thin && out.scalar_type() == at::kFloat && at::native::mkldnn_matmul && at::hasMKLDNN() &&
      at::globalContext().userEnabledMkldnn()) {
    return at::native::mkldnn_matmul(left, right, out, 0, 1);
  }
#endif
  at::mm_out(out, left, right);
}

void matrix_product(const at::Tensor& left, const at::Tensor& right,
                    const std::optional<at::Tensor>& bias, at::Tensor out) {
  multiply_matrices(left, right, out);
  if (bias) out.add_(bias->to(out.scalar_type()));
}

}  // namespace tsbias
