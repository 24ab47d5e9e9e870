// For kernels that touch each element of a matrix once. A warp spans a tile's width.
#pragma once

#include "block.cuh"

namespace tsbias {

constexpr int kElementRows = 4 * kWarps, kElementColumns = 4 * kWarp;
using ElementTiles = Tiles<kElementRows, kElementColumns>;

TSBIAS_DEVICE Walk own_walk(const ElementTiles& tiles, const View& x) {
  const auto tile = tiles.own();
  const int64_t column = tile.column + 4 * lane_index(), bottom = tile.row + kElementRows;
  const int64_t end = column >= x.size[1] ? 0 : bottom < x.size[0] ? bottom : x.size[0];
  return {tile.row + warp_index(), end, kWarps, column};
}

}  // namespace tsbias
