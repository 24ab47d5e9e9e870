// The memory of the kernels' large results. A training step asks for the same amount each time, and
// fresh pages fill several times more slowly than used ones, so freed results' pages are kept. The
// process's own allocator takes whatever does not fit here.
#pragma once

#include <c10/core/Allocator.h>
#include <c10/core/impl/alloc_cpu.h>
#include <sys/mman.h>

#include <algorithm>
#include <map>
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
    void* data = bytes >= kGrain && bytes <= kCapacity ? take(bytes) : nullptr;
    if (!data) data = c10::alloc_cpu(bytes);
    return {data, data, raw_deleter(), c10::kCPU};
  }

  c10::DeleterFnPtr raw_deleter() const override {
    return [](void* data) { instance().give_back(data); };
  }

  void copy_data(void* to, const void* from, size_t bytes) const override {
    default_copy_data(to, from, bytes);
  }

  // Returns the pages of the gaps to the system.
  void release() {
    const std::lock_guard lock(mutex_);
    for (const auto& [start, bytes] : gaps_) madvise(start, bytes, MADV_DONTNEED);
  }

 private:
  // Blocks are whole pages on any system.
  static constexpr size_t kGrain = 64 << 10, kCapacity = size_t{2} << 30;

  // Only addresses are reserved: a page takes memory once it is first written.
  Pool() {
    void* start = mmap(nullptr, kCapacity, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (start == MAP_FAILED) return;
#ifdef MADV_HUGEPAGE
    madvise(start, kCapacity, MADV_HUGEPAGE);
#endif
    start_ = static_cast<char*>(start);
    gaps_.emplace(start_, kCapacity);
  }

  // The lowest gap that fits, so that few pages are ever touched.
  void* take(size_t wanted) {
    const size_t bytes = (wanted + kGrain - 1) / kGrain * kGrain;
    const std::lock_guard lock(mutex_);
    const auto gap = std::ranges::find_if(gaps_, [&](auto& gap) { return gap.second >= bytes; });
    if (gap == gaps_.end()) return nullptr;
    const auto [start, size] = *gap;
    gaps_.erase(gap);
    if (size > bytes) gaps_.emplace(start + bytes, size - bytes);
    lent_.emplace(start, bytes);
    return start;
  }

  void give_back(void* data) {
    if (!start_ || data < start_ || data >= start_ + kCapacity) return c10::free_cpu(data);
    const std::lock_guard lock(mutex_);
    const auto gap = gaps_.emplace(static_cast<char*>(data), lent_.extract(data).mapped()).first;
    join_next(gap);
    if (gap != gaps_.begin()) join_next(std::prev(gap));
  }

  void join_next(std::map<char*, size_t>::iterator gap) {
    if (auto next = gaps_.extract(gap->first + gap->second)) gap->second += next.mapped();
  }

  char* start_ = nullptr;
  std::mutex mutex_;
  std::map<char*, size_t> gaps_;
  std::unordered_map<void*, size_t> lent_;
};

}  // namespace tsbias
