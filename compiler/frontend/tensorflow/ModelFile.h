// Finds out from its content what kind of model a file is, and parses it.
#pragma once

#include "compiler/frontend/Frontend.h"
#include "compiler/frontend/tensorflow/Formats.h"
#include "compiler/frontend/tensorflow/Schema.pb.h"

namespace sluice {

struct ModelFile {
  ModelFormat format = ModelFormat::GraphDef;
  bool isText = false;
  /// The file that was read: for a SavedModel, the one inside its folder.
  std::string path;
  /// A GraphDef fills only `graph_def`. Of a SavedModel's graphs, this is the chosen one.
  schema::MetaGraph meta;
  /// Of that graph, and of each of them, with commas between the tags.
  std::string tags;
  std::vector<std::string> tagSets;
};

/// Empty `tags` choose the graph for serving.
llvm::Expected<ModelFile> readModelFile(llvm::StringRef path, llvm::StringRef tags);

} // namespace sluice
