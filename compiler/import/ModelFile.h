// Finds out from its content what kind of model a file is, and parses it.
#pragma once

#include "compiler/import/Import.h"
#include "compiler/import/Schema.pb.h"

namespace sluice {

struct ModelFile {
  ModelFormat format;
  /// The file that was read: for a SavedModel, the one inside its folder.
  std::string path;
  /// A GraphDef fills only `graph_def`. Of a SavedModel's graphs, this is the one for serving.
  schema::MetaGraph meta;
};

llvm::Expected<ModelFile> readModelFile(llvm::StringRef path);

} // namespace sluice
