// The GPU's work is first recorded. A stretch of commands that has been seen before becomes a CUDA graph, and
// is one launch from then on. So nothing at compile time needs to know what repeats: shapes, branches and
// loops are static wherever calls agree on them.
#pragma once

#include "runtime/cuda/Gpu.h"

#include <span>

namespace sluice::runtime::cuda {

class Commands {
public:
  /// Gives `stream` the work that `words` describe. It must depend on nothing else that changes.
  using Issue = sluice_status(std::span<const int64_t> words, CUstream stream);

  Commands(Gpu &gpu, const Allocator &allocator)
      : gpu(gpu), allocator(allocator), words(allocator), stretches(allocator) {}
  /// The GPU's context must be current, for all that follows too.
  void close();

  /// `fixed` is a struct of words, and comes before `rest`.
  template <typename Fixed>
  sluice_status add(Issue *issue, const Fixed &fixed, std::span<const int64_t> rest = {}) {
    static_assert(std::has_unique_object_representations_v<Fixed> && sizeof(Fixed) % sizeof(int64_t) == 0);
    return add(issue, &fixed, sizeof(Fixed) / sizeof(int64_t), rest);
  }
  template <typename Fixed>
  static Fixed read(std::span<const int64_t> &command) {
    Fixed fixed;
    std::memcpy(&fixed, command.data(), sizeof fixed);
    command = command.subspan(sizeof fixed / sizeof(int64_t));
    return fixed;
  }

  /// The host may free its memory and get the same address again. So until `endBorrowing`, only graphs are
  /// replayed that were made over the same allocations, which the driver's numbers tell apart.
  void borrow(uint64_t allocation);
  void endBorrowing() { borrowed = 0; }

  /// Issues what has been recorded, and waits for it.
  sluice_status wait();
  /// For when something that commands point to goes away. The GPU must be idle.
  void forgetGraphs();

private:
  struct Stretch {
    uint64_t hash;
    int64_t lastUse;
    /// These are null until it is seen for the second time.
    int64_t *words;
    int64_t length;
    CUgraphExec graph;
  };

  sluice_status add(Issue *issue, const void *fixed, int64_t fixedWords, std::span<const int64_t> rest);
  sluice_status issueAll(CUstream target) const;
  sluice_status flush();
  CUgraphExec findGraph();
  void capture(Stretch &stretch);
  void clear(Stretch &stretch);

  Gpu &gpu;
  const Allocator &allocator;
  /// It follows the default stream, so it waits for a host's inputs that are made there.
  CUstream stream = nullptr;
  /// Capturing the other one would forbid the host's threads to use the default stream.
  CUstream captureStream = nullptr;
  /// For each command: its function, the number of its words, and those.
  Vector<int64_t> words;
  int64_t count = 0;
  bool isBusy = false;
  Vector<Stretch> stretches;
  int64_t flushes = 0;
  int64_t knownReleases = 0;
  /// A hash of those allocations.
  uint64_t borrowed = 0;
};

} // namespace sluice::runtime::cuda
