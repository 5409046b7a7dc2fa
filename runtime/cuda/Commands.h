// The GPU's work is first recorded. A stretch of commands that has been seen before becomes a CUDA graph, and
// is one launch from then on. So nothing at compile time needs to know what repeats: shapes, branches and
// loops are static wherever calls agree on them.
#pragma once

#include "runtime/cuda/Gpu.h"

#include <span>

namespace sluice::runtime::cuda {

class Commands {
public:
  /// The end of a graph that is being built. Each node follows the one before it.
  struct Chain {
    size_t countDependencies() const { return last ? 1 : 0; }

    CUcontext context;
    CUgraph graph = nullptr;
    CUgraphNode last = nullptr;
  };

  /// Two ways to do the work that `words` describe. It must depend on nothing else that changes.
  struct Kind {
    sluice_status (*issue)(std::span<const int64_t> words, CUstream stream);
    /// Null for the call of a library, which only capturing a stream turns into nodes.
    CUresult (*addNode)(std::span<const int64_t> words, const Chain &chain, CUgraphNode &node) = nullptr;
  };

  /// While a stream is captured, no thread may wait for the whole GPU. So the host has to allow that.
  Commands(Gpu &gpu, const Allocator &allocator, bool mayCapture)
      : gpu(gpu), allocator(allocator), mayCapture(mayCapture), words(allocator), stretches(allocator) {}
  /// The GPU's context must be current, for all that follows too.
  void close();

  /// `fixed` is a struct of words, and comes before `rest`.
  template <typename Fixed>
  sluice_status add(const Kind &kind, const Fixed &fixed, std::span<const int64_t> rest = {}) {
    static_assert(std::has_unique_object_representations_v<Fixed> && sizeof(Fixed) % sizeof(int64_t) == 0);
    return add(kind, &fixed, sizeof(Fixed) / sizeof(int64_t), rest);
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
  /// Commands in a row, as a range of words. They are issued one by one if there is no graph.
  struct Piece {
    int64_t begin;
    int64_t end;
    CUgraphExec graph;
  };

  struct Stretch {
    uint64_t hash;
    int64_t lastUse;
    /// These are empty until it is seen for the second time.
    std::span<int64_t> words;
    std::span<Piece> pieces;
  };

  struct Command {
    const Kind &kind;
    std::span<const int64_t> words;
    int64_t end;
  };

  sluice_status add(const Kind &kind, const void *fixed, int64_t fixedWords, std::span<const int64_t> rest);
  Command getCommand(int64_t begin) const;
  sluice_status issue(const Piece &piece) const;
  sluice_status flush();
  std::span<const Piece> findPieces();
  bool capture(const Command &command, const Chain &chain, CUgraphNode &node);
  Piece makePiece(int64_t begin);
  void makePieces(Stretch &stretch);
  void clear(Stretch &stretch);

  Gpu &gpu;
  const Allocator &allocator;
  bool mayCapture;
  /// It follows the default stream, so it waits for a host's inputs that are made there.
  CUstream stream = nullptr;
  /// Capturing the other one would forbid the host's threads to use the default stream.
  CUstream captureStream = nullptr;
  /// For each command: its kind, the number of its words, and those.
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
