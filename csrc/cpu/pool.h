// Keeps the memory of the kernels' large results for the next ones. A training step asks for the
// same sizes each time, and fresh pages fill several times more slowly than used ones. The
// process's own allocator is left as it is.
#pragma once

#include <c10/core/CPUAllocator.h>
#include <c10/core/impl/alloc_cpu.h>
#include <sys/mman.h>

#include <algorithm>
#include <list>
#include <mutex>
#include <unordered_map>

namespace tsbias {

class Pool final : public c10::Allocator {
 public:
  // Never destroyed, since tensors may outlive the module.
  static Pool& instance() {
    static Pool* pool = new Pool;
    return *pool;
  }

  c10::DataPtr allocate(size_t bytes) override {
    if (bytes < kSmall) return c10::GetCPUAllocator()->allocate(bytes);
    const std::lock_guard lock(mutex_);
    const Block block = take(bytes);
    lent_.emplace(block.data, block.bytes);
    lent_bytes_ += block.bytes;
    return {block.data, block.data, [](void* data) { instance().give_back(data); }, c10::kCPU};
  }

  void copy_data(void* to, const void* from, size_t bytes) const override {
    default_copy_data(to, from, bytes);
  }

  void release() {
    const std::lock_guard lock(mutex_);
    shrink_to(0);
    peak_bytes_ = 0;
  }

 private:
  static constexpr size_t kSmall = 64 << 10, kHugePage = 2 << 20, kMostIdle = size_t{2} << 30;

  struct Block {
    void* data;
    size_t bytes;
  };

  Block take(size_t bytes) {
    // Of blocks that fit equally well, the last one returned is the likeliest to be in cache.
    auto best = idle_.end();
    for (auto it = idle_.begin(); it != idle_.end(); ++it) {
      const bool fits = it->bytes >= bytes && it->bytes <= bytes + bytes / 2;
      if (fits && (best == idle_.end() || it->bytes <= best->bytes)) best = it;
    }
    if (best != idle_.end()) {
      const Block block = *best;
      idle_.erase(best);
      idle_bytes_ -= block.bytes;
      return block;
    }
    // The pool never holds over a quarter more than was ever in use at once.
    const size_t needed = lent_bytes_ + bytes, peak = std::max(peak_bytes_, needed);
    shrink_to(peak + peak / 4 - needed);
    void* data = c10::alloc_cpu(bytes);
    peak_bytes_ = peak;
#ifdef MADV_HUGEPAGE
    const auto start = reinterpret_cast<uintptr_t>(data);
    const uintptr_t first = (start + kHugePage - 1) / kHugePage, last = (start + bytes) / kHugePage;
    if (first < last) {
      madvise(reinterpret_cast<void*>(first * kHugePage), (last - first) * kHugePage,
              MADV_HUGEPAGE);
    }
#endif
    return {data, bytes};
  }

  void give_back(void* data) {
    const std::lock_guard lock(mutex_);
    const size_t bytes = lent_.extract(data).mapped();
    lent_bytes_ -= bytes;
    idle_bytes_ += bytes;
    idle_.push_back({data, bytes});
    shrink_to(kMostIdle);
  }

  void shrink_to(size_t bytes) {
    for (; idle_bytes_ > bytes; idle_.pop_front()) {
      c10::free_cpu(idle_.front().data);
      idle_bytes_ -= idle_.front().bytes;
    }
  }

  std::mutex mutex_;
  std::list<Block> idle_;  // the longest idle first
  std::unordered_map<void*, size_t> lent_;
  size_t idle_bytes_ = 0, lent_bytes_ = 0, peak_bytes_ = 0;
};

}  // namespace tsbias
