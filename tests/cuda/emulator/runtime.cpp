// Runs a grid on one OS thread, with a fibre for each GPU thread, in the order most likely to break
// a kernel that lacks a barrier: a thread runs until it must wait, and a warp until all of it waits
// at a barrier. Blocks, warps and lanes go forwards or backwards, as the tests choose.
#include <ucontext.h>

#include <cstdio>
#include <cstdlib>

#include "cuda_runtime.h"

dim3 blockIdx, threadIdx;

namespace emulator {
namespace {

constexpr unsigned kWarp = 32, kMostThreads = 1024;
constexpr size_t kStackBytes = 256 * 1024, kSharedBytes = 48 * 1024;

enum class State { at_shuffle, at_barrier, done };

struct Fibre {
  void* resume_at[5];
  bool started;
  State state;
  int barrier;
  uint64_t word;
};

Fibre fibres[kMostThreads];
void* scheduler[5];
uint64_t exchanged[kWarp];

struct {
  void (*thread)(void*);
  void* call;
  void* dynamic;
  size_t shared_bytes;
  uint64_t serial;
} block;

bool backwards = false;

[[noreturn]] void fail(const char* rule) {
  std::fprintf(stderr, "emulator: %s, in block %u\n", rule, blockIdx.x);
  std::abort();
}

// swapcontext would make a system call each time.
[[gnu::noinline]] void jump(void** target) { __builtin_longjmp(target, 1); }

[[gnu::noinline]] void wait_as(State state) {
  Fibre& self = fibres[threadIdx.x];
  self.state = state;
  if (!__builtin_setjmp(self.resume_at)) jump(scheduler);
}

void serve() {
  while (true) {
    block.thread(block.call);
    wait_as(State::done);
  }
}

[[gnu::noinline]] void start(Fibre& fibre) {
  static ucontext_t context;
  fibre.started = true;
  getcontext(&context);
  context.uc_stack.ss_sp = std::malloc(kStackBytes);
  context.uc_stack.ss_size = kStackBytes;
  makecontext(&context, serve, 0);
  setcontext(&context);
}

[[gnu::noinline]] void resume(unsigned thread) {
  threadIdx.x = thread;
  if (__builtin_setjmp(scheduler)) return;
  if (fibres[threadIdx.x].started) jump(fibres[threadIdx.x].resume_at);
  start(fibres[threadIdx.x]);
}

unsigned nth(unsigned n, unsigned count) { return backwards ? count - 1 - n : n; }

void run_warp(unsigned first) {
  while (true) {
    unsigned shuffling = 0;
    for (unsigned n = 0; n < kWarp; ++n) {
      const unsigned thread = first + nth(n, kWarp);
      resume(thread);
      shuffling += fibres[thread].state == State::at_shuffle;
    }
    if (shuffling == 0) return;
    if (shuffling < kWarp) fail("only some of a warp reached a shuffle");
    for (unsigned lane = 0; lane < kWarp; ++lane) exchanged[lane] = fibres[first + lane].word;
  }
}

void run_block(unsigned threads) {
  do {
    for (unsigned n = 0; n < threads / kWarp; ++n) run_warp(nth(n, threads / kWarp) * kWarp);
    for (unsigned thread = 1; thread < threads; ++thread) {
      const Fibre &first = fibres[0], &other = fibres[thread];
      if (other.state != first.state ||
          (first.state == State::at_barrier && other.barrier != first.barrier)) {
        fail("only some of a block reached a barrier");
      }
    }
  } while (fibres[0].state != State::done);
}

}  // namespace

extern "C" [[gnu::visibility("default")]] void run_backwards(bool choice) { backwards = choice; }

cudaError_t run_grid(const cudaLaunchConfig_t& config, void (*thread)(void*), void* call) {
  const unsigned blocks = config.gridDim.x, threads = config.blockDim.x;
  const size_t bytes = config.dynamicSmemBytes;
  if (blocks == 0 || threads % kWarp || threads > kMostThreads || bytes > kSharedBytes) {
    return cudaErrorInvalidConfiguration;
  }
  block.thread = thread;
  block.call = call;
  block.dynamic = std::malloc(bytes);
  for (unsigned n = 0; n < blocks; ++n) {
    blockIdx.x = nth(n, blocks);
    block.shared_bytes = bytes;
    ++block.serial;
    std::memset(block.dynamic, 0xff, bytes);
    run_block(threads);
  }
  std::free(block.dynamic);
  return cudaSuccess;
}

const uint64_t* exchange(unsigned mask, uint64_t word) {
  if (mask != 0xffffffff) fail("a shuffle named only some of a warp");
  fibres[threadIdx.x].word = word;
  wait_as(State::at_shuffle);
  return exchanged;
}

void enter_shared(void* memory, size_t bytes, uint64_t& last_block) {
  if (last_block == block.serial) return;
  last_block = block.serial;
  std::memset(memory, 0xff, bytes);
  if ((block.shared_bytes += bytes) > kSharedBytes) fail("over 48 KB of shared memory");
}

void* dynamic_memory() { return block.dynamic; }

}  // namespace emulator

void __syncthreads(int line) {
  emulator::fibres[threadIdx.x].barrier = line;
  emulator::wait_as(emulator::State::at_barrier);
}
