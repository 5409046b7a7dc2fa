#include "compiler/frontend/tensorflow/OtherFiles.h"

#include "compiler/frontend/tensorflow/CheckpointPath.h"
#include "compiler/frontend/tensorflow/Protobuf.h"
#include "compiler/support/Files.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

#include <set>

using namespace mlir;

namespace sluice {

static constexpr size_t kMostListedModels = 8;
/// How far into a folder the search for models goes.
static constexpr int kDeepestFolder = 2;
static constexpr int kMostSearchedFiles = 10'000;

static StringRef recognizeStandIn(StringRef content) {
  if (content.starts_with("version https://git-lfs"))
    return "is a Git LFS pointer, not the file itself; fetch that with `git lfs pull`";
  if (content.ltrim().starts_with_insensitive("<!doctype html") ||
      content.ltrim().starts_with_insensitive("<html"))
    return "is a web page, not the file that it shows; download the raw file";
  return "";
}

static StringRef recognizeArchive(StringRef content) {
  static constexpr StringLiteral kCompressed[] = {"\x1f\x8b",         "BZh",        "\3757zXZ",
                                                  "\x28\xb5\x2f\xfd", "7z\xbc\xaf", "Rar!"};
  static constexpr size_t kTarMagicOffset = 257;
  bool isZip = content.starts_with("PK\3\4");
  if (isZip && content.contains("metadata.json") && content.contains("config.json"))
    return "is a Keras archive that is damaged, has been cut short, or has its members inside a folder";
  if (isZip && content.contains("/data.pkl"))
    return "is a PyTorch file; Sluice compiles only TensorFlow's graphs";
  if (isZip || content.substr(kTarMagicOffset).starts_with("ustar") ||
      llvm::any_of(kCompressed, [&](StringRef magic) { return content.starts_with(magic); }))
    return "is an archive; unpack it and name the model inside";
  return "";
}

static StringRef recognizeJson(StringRef content) {
  if (!content.ltrim().starts_with("{"))
    return "";
  if (content.contains("\"modelTopology\""))
    return "is a TensorFlow.js model, which must be a regular file and not a pipe";
  return "is JSON, not a graph; name a SavedModel's folder, or a .pb, .pbtxt, .meta, .keras, .h5 or .tflite "
         "file";
}

/// It starts with its version. Field 7 is the graph, whose field 1 is a node, whose field 4 is an op.
static bool isOnnx(StringRef content) {
  return content.starts_with("\x08") && isName(findField(findField(findField(content, 7), 1), 4));
}

static StringRef recognizeOtherModel(StringRef content) {
  if (content.starts_with("\x89HDF") || content.substr(4).starts_with("TFL3"))
    return "is a Keras or TensorFlow Lite model, which must be a regular file and not a pipe";
  if (isOnnx(content))
    return "is an ONNX model; name the SavedModel or GraphDef that it was converted from, or make one with a "
           "converter such as onnx2tf";
  if (content.substr(8).starts_with("{\"") && content.contains("\"data_offsets\""))
    return "is a safetensors file, which has weights but no graph; load them into a TensorFlow model, and "
           "write a SavedModel";
  if (isCheckpointTable(content))
    return kCheckpointAdvice;
  return "";
}

StringRef recognizeOtherFile(StringRef content) {
  if (content.trim().empty())
    return "is empty";
  for (auto recognize : {recognizeStandIn, recognizeArchive, recognizeOtherModel, recognizeJson})
    if (StringRef explanation = recognize(content); !explanation.empty())
      return explanation;
  return "";
}

llvm::Error refuseStandIn(StringRef path) {
  std::optional<MappedFile> file = expectedToOptional(mapFile(path));
  StringRef explanation = file ? recognizeStandIn((*file)->getBuffer()) : "";
  return explanation.empty() ? llvm::Error::success() : makeError("{0} {1}", path, explanation);
}

static std::set<std::string> findModels(StringRef folder) {
  std::set<std::string> models;
  std::error_code error;
  llvm::sys::fs::recursive_directory_iterator file(folder, error);
  for (int seen = 0; !error && file != decltype(file)() && seen < kMostSearchedFiles; file.increment(error)) {
    ++seen;
    if (file.level() == kDeepestFolder)
      file.no_push();
    StringRef path = file->path();
    if (!llvm::is_contained({".pb", ".pbtxt", ".meta", ".keras", ".h5", ".hdf5", ".tflite"},
                            llvm::sys::path::extension(path)))
      continue;
    if (llvm::sys::path::stem(path) == "saved_model")
      models.insert(llvm::sys::path::parent_path(path).str());
    else if (!findSavedModelIn(llvm::sys::path::parent_path(path)))
      models.insert(path.str());
  }
  return models;
}

llvm::Error explainFolder(StringRef folder) {
  std::set<std::string> models = findModels(folder);
  auto listed =
      llvm::make_range(models.begin(), std::next(models.begin(), std::min(models.size(), kMostListedModels)));
  if (!models.empty())
    return makeError("{0} is a folder without a saved_model.pb; name a model inside it: {1}{2}", folder,
                     llvm::join(listed, ", "), models.size() > kMostListedModels ? ", ..." : "");
  if (namesCheckpoint(folder))
    return makeError("{0} {1}", folder, kCheckpointAdvice);
  return makeError("{0} is a folder without a saved_model.pb; name a SavedModel's folder or a graph's file",
                   folder);
}

} // namespace sluice
