// The kernels that each device implements. Python has checked the arguments and allocated the
// results, which come last. Values may be float32, bfloat16 or float16 unless a type is given;
// arithmetic is float32. tsbias/ops has each kernel's formula, as its fallback.
#pragma once

#include "view.h"

namespace tsbias {

// q, out: [B, Lq, H, E]. k, v: [B, Lk, H, E]. sample: int64 [Lq, n], read only if some query is
// lazy. chosen: int64 [B, H, active], rising.
void probsparse_forward(View q, View k, View v, View sample, Unused active, bool causal,
                        bool running_sum, View out, View chosen);
void probsparse_backward(View grad, View q, View k, View v, View chosen, bool causal,
                         bool running_sum, View grad_q, View grad_k, View grad_v);

// x: [B, L, D]. modes: int64 [M]. spectrum: [B, M, 2, D].
void to_spectrum(View x, View modes, bool normalise, View spectrum);
void from_spectrum(View spectrum, View modes, Unused length, bool normalise, Unused dtype, View x);

// spectrum: [B, M, 2, H·E]. weight: [M, H, E, 2·E_out], its parts interleaved.
void mix_modes_forward(View spectrum, View weight, View mixed);
void mix_modes_backward(View grad, View spectrum, View weight, View grad_spectrum,
                        View grad_weight);

// Spectra: q and out [B, Mq, 2, H·E], k and v [B, Mk, 2, H·E].
enum Activation : int { kTanh, kComplexTanh, kSoftmax };
void attend_modes_forward(View q, View k, View v, int64_t heads, int activation, float score_scale,
                          float out_scale, View out);
void attend_modes_backward(View grad, View q, View k, View v, int64_t heads, int activation,
                           float score_scale, float out_scale, View grad_q, View grad_k,
                           View grad_v);

// q, out: [B, L, D]. k, v: [B, at most L, D]. correlation: float32 [B, L]. weights, float32, and
// lags, int64: [B, count].
void mean_correlation(View q, View k, View correlation);
void delay_mix(Unused q, Unused k, View v, View weights, View lags, View out);
void delay_mix_backward(View grad, View q, View k, View v, View weights, View lags, View grad_q,
                        View grad_k, View grad_v);

// All [B, L, C]. seed: int64 [1], missing where the rate is 0. The branch and the trend, and their
// gradients, may be missing.
void decompose_forward(View x, View branch, int64_t window, float rate, View seed,
                       Unused want_trend, View seasonal, View trend);
void decompose_backward(View grad_seasonal, View grad_trend, int64_t window, float rate, View seed,
                        Unused branch_dtype, View grad_x, View grad_branch);

// pred, ema_pred, target: [B, J]. loss, grad: float32 scalars. side: float32 [J], the sign of each
// element's distance from its bound.
void wavebound_forward(FlatView pred, FlatView ema_pred, FlatView target, float epsilon, View loss,
                       View side);
void wavebound_backward(FlatView pred, FlatView target, View side, View grad, FlatView grad_pred);

// x, hidden: [N, D]. bias: [D], or missing.
void apply_dropout(View x, float rate, View seed, View out);
void gelu_forward(View hidden, View bias, float rate, View seed, View out);
void gelu_backward(View grad, View hidden, View bias, float rate, View seed, View grad_hidden,
                   View grad_bias);

// x, branch, out, normed: [B, L, D]. weight, bias: [D]. inverse_deviation: float32 [B, L].
void norm_forward(View x, View branch, View weight, View bias, float eps, float rate, View seed,
                  View out, View normed, View inverse_deviation);
void norm_backward(View grad, View normed, View inverse_deviation, View weight, View seed,
                   float rate, View grad_x, View grad_branch, View grad_weight, View grad_bias);

}  // namespace tsbias
