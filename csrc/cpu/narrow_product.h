// Matrix products with one long side and two short ones, as a narrow model's linear maps have.
// torch's libraries take as long to set these up as to compute them.
#pragma once

#include "view.h"

namespace tsbias {

// out = left · right + bias, for many rows. `right` is given transposed if `across`.
void tall_product(View left, View right, bool across, View bias, View out);

// out = leftᵀ · right, summed over many rows.
void deep_product(View left, View right, View out);

}  // namespace tsbias
