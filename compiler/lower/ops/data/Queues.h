// The queues and readers of the runtime, which the graph's own ops and the data sets share.
#pragma once

#include "compiler/lower/Node.h"
#include "runtime/core/QueueKinds.h"

namespace sluice::lower {

/// The object that the node declares, which becomes its output. Null after an error.
Object *declareResource(Node &node, Object::Kind kind, const llvm::Twine &symbol);

/// For the first initializer: makes the runtime's queue or reader, if the object is one.
void openResource(State &state, Object &object);

/// How the runtime's ops are told which object they work on.
Tensor getName(State &state, const Object &object);

/// The compiler learns the shapes of the items from what any entry enqueues. `flags` are QueueFlags.
class Queue {
public:
  Queue(State &state, Object &object) : state(state), emit(state.emit), object(object) {}

  void enqueue(llvm::ArrayRef<Tensor> components, int64_t flags = 0) const;
  /// Empty if the shapes are not known.
  Tensors dequeue() const { return take(0, 1, {}); }
  /// A copy of the item at `position`, which stays.
  Tensors peek(Size position) const { return take(0, position, {}, "queue_peek"); }
  /// `padding` has the sizes to pad each component to, or -1, and then the value for each.
  Tensors dequeueMany(Size count, int64_t flags = 0, llvm::ArrayRef<Tensor> padding = {}) const {
    return take(flags | runtime::kMany, count, padding);
  }

  Size getSize() const { return ask().front(); }
  Size isClosed() const { return ask().back(); }
  void close(bool cancelsEnqueues) const;
  /// Empties and opens it. `seeds` are its two seeds, and the number of the pair that they are to generate,
  /// or -1.
  void restart(llvm::ArrayRef<Size> seeds = {0, 0, -1}) const;

private:
  void admit(Component &component, Tensor item, int64_t flags) const;
  Tensors take(int64_t flags, Size count, llvm::ArrayRef<Tensor> padding,
               llvm::StringRef callee = "queue_dequeue") const;
  Shape ask() const;

  State &state;
  Emitter &emit;
  Object &object;
};

/// How files are cut into records.
struct Records {
  runtime::RecordFormat format;
  /// In bytes, but the header of text is in lines.
  Size header = 0;
  Size length = 0;
  Size footer = 0;
  Size hop = 0;
  /// A string: empty, GZIP or ZLIB.
  Tensor compression;
};

/// Gives the keys and the values of at most `count` records, from the files that the queue names.
Tensors readRecords(State &state, graph::NodeOp node, const Object &reader, const Object &files,
                    const Records &records, Size count, int64_t flags = 0);

} // namespace sluice::lower
