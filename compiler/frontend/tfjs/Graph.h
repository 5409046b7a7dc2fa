// A "graph model" of TensorFlow.js: a frozen GraphDef as JSON, without the values of its constants.
#pragma once

#include "compiler/frontend/keras/Binding.h"
#include "compiler/frontend/tensorflow/Schema.pb.h"

namespace sluice::tfjs {

struct WebGraph {
  /// With one signature.
  schema::MetaGraph meta;
  /// The nodes that fill its tables.
  std::vector<std::string> initializers;
};

llvm::Expected<WebGraph> readGraph(keras::Config model, llvm::ArrayRef<keras::NamedWeight> weights);

} // namespace sluice::tfjs
