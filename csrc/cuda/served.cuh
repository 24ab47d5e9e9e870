// The ops that have CUDA kernels. Linear maps stay with cuBLAS.
#pragma once

#include <array>

namespace tsbias {

constexpr std::array kServedOps = {
    "probsparse",    "dft",       "mix_modes", "attend_modes", "auto_correlation",
    "decomposition", "wavebound", "dropout",   "gelu",         "norm"};

}  // namespace tsbias
