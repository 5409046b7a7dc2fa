// The Python objects that a SavedModel of TensorFlow 2 describes beside its graph.
#pragma once

#include "compiler/frontend/tensorflow/Schema.pb.h"

#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/StringMap.h"

namespace sluice {

class SavedObjects {
public:
  using Object = schema::ObjectGraph::Object;
  using Trace = schema::ObjectGraph::Trace;

  explicit SavedObjects(const schema::ObjectGraph &objects);

  /// An empty one if there is no such object. The root is 0.
  const Object &get(int32_t object) const {
    return exists(object) ? objects.nodes(object) : Object::default_instance();
  }
  /// What is known of a function's Python side, or null.
  const Trace *findTrace(llvm::StringRef function) const { return traces.lookup(function); }
  /// A variable's key is its path from the root. Its name need not be unique.
  std::string getCheckpointKey(int32_t variable) const;

private:
  /// How an object is first reached, in a search from the root that goes level by level.
  struct Parent {
    int32_t object;
    llvm::StringRef name;
  };

  bool exists(int32_t object) const { return object >= 0 && object < objects.nodes_size(); }

  const schema::ObjectGraph &objects;
  llvm::MapVector<int64_t, Parent> parents;
  llvm::StringMap<const Trace *> traces;
};

} // namespace sluice
