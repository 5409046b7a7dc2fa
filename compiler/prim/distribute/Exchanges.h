// The messages between replicas.
#pragma once

#include "compiler/prim/builder/Emitter.h"

#include "llvm/ADT/MapVector.h"

namespace sluice {

class Exchanges {
public:
  Exchanges(Emitter &emit, bool compresses) : emit(emit), compresses(compresses) {}

  /// Puts a partial result into a bucket, which starts to travel when it is full.
  void add(mlir::Value key, Tensor part, prim::Function combiner);
  /// Sends the other buckets, waits for all, and records each combined result under its key.
  void finish(llvm::DenseMap<mlir::Value, mlir::Value> &results);
  /// Takes this process's rows of a matrix, and gives all.
  Tensor gather(Tensor own, Size rows);

private:
  struct Bucket {
    llvm::SmallVector<std::pair<mlir::Value, Tensor>> parts;
    double bytes = 0;
    /// These are set when it starts.
    Tensor header;
    Tensor terms;
  };
  /// The type that travels, and the combiner.
  using Kind = std::pair<mlir::Type, prim::Function>;

  mlir::Type getWireType(Tensor part, prim::Function combiner) const;
  Tensor makeHeader(int64_t detail);
  void start(Kind kind, Bucket bucket);

  Emitter &emit;
  bool compresses;
  llvm::MapVector<Kind, Bucket> filling;
  llvm::SmallVector<Bucket> travelling;
  int64_t count = 0;
};

} // namespace sluice
