#include "compiler/frontend/tensorflow/ModelFile.h"

#include "compiler/frontend/tensorflow/CheckpointPath.h"
#include "compiler/frontend/tensorflow/OtherFiles.h"
#include "compiler/frontend/tensorflow/Protobuf.h"
#include "compiler/support/Files.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

#include <set>

using namespace mlir;

namespace sluice {

/// A download that sets its space aside first leaves zeros where it has stopped.
static constexpr size_t kSuspiciousZeros = 64;
static constexpr size_t kSniffedText = 1024;

/// A GraphDef's field 1 is a node, whose field 2 is the name of an op.
static bool looksLikeGraph(StringRef message) { return isName(findField(findField(message, 1), 2)); }

/// Each format holds the simpler one as its field 2.
static std::optional<ModelFormat> sniffBinary(StringRef message) {
  for (ModelFormat format : {ModelFormat::GraphDef, ModelFormat::MetaGraph, ModelFormat::SavedModel}) {
    if (looksLikeGraph(message))
      return format;
    message = findField(message, 2);
  }
  return std::nullopt;
}

/// Goes by the first word, outside comments, that is a field of one of the formats.
static std::optional<ModelFormat> sniffText(StringRef text) {
  auto isWordLetter = [](char letter) { return llvm::isAlnum(letter) || letter == '_'; };
  while (!text.empty()) {
    StringRef word = text.take_while(isWordLetter);
    text =
        text.starts_with("#") ? text.split('\n').second : text.drop_front(std::max<size_t>(word.size(), 1));
    if (!text.ltrim().starts_with("{") && !text.ltrim().starts_with(":") && !text.ltrim().starts_with("<"))
      continue;
    if (word == "node")
      return ModelFormat::GraphDef;
    if (word == "graph_def")
      return ModelFormat::MetaGraph;
    if (word == "meta_graphs")
      return ModelFormat::SavedModel;
  }
  return std::nullopt;
}

static llvm::Error explainOtherFile(StringRef path, StringRef content) {
  if (StringRef explanation = recognizeOtherFile(content); !explanation.empty())
    return makeError("{0} {1}", path, explanation);
  if (namesCheckpoint(path))
    return makeError("{0} {1}", path, kCheckpointAdvice);
  if (std::optional<std::string> beside = findSavedModelIn(llvm::sys::path::parent_path(path));
      beside && !llvm::sys::fs::equivalent(*beside, path))
    return makeError("{0} holds no graph; name {1}, which is beside it", path, *beside);
  return makeError("{0} is not a GraphDef, a MetaGraph or a SavedModel, or it has no nodes", path);
}

static std::string getTags(const schema::MetaGraph &meta) {
  return llvm::join(meta.meta_info_def().tags(), ",");
}

static bool hasTags(const schema::MetaGraph &meta, StringRef tags) {
  std::set<StringRef> wanted;
  for (StringRef tag : llvm::split(tags, ','))
    wanted.insert(tag.trim());
  const auto &own = meta.meta_info_def().tags();
  return wanted == std::set<StringRef>(own.begin(), own.end());
}

/// Without `tags`, it prefers the graph whose only tag is `serve`: further tags stand for accelerators.
static llvm::Error chooseGraph(schema::SavedModel &model, StringRef tags, ModelFile &file) {
  auto rank = [&](const schema::MetaGraph &meta) {
    const auto &own = meta.meta_info_def().tags();
    if (!tags.empty())
      return hasTags(meta, tags) ? 0 : INT_MAX;
    return llvm::is_contained(own, "serve") || model.meta_graphs_size() == 1 ? own.size() : INT_MAX;
  };
  for (const schema::MetaGraph &meta : model.meta_graphs())
    file.tagSets.push_back(getTags(meta));
  schema::MetaGraph &best = *std::ranges::min_element(*model.mutable_meta_graphs(), std::less(), rank);
  if (rank(best) == INT_MAX)
    return makeError("{0} has no graph with the tags '{1}'; choose one: --tags {2}", file.path,
                     tags.empty() ? "serve" : tags, llvm::join(file.tagSets, " or --tags "));
  file.tags = getTags(best);
  file.meta = std::move(best);
  return llvm::Error::success();
}

static llvm::Error parseContent(StringRef content, StringRef path, google::protobuf::Message &message) {
  if (content.size() > INT_MAX)
    return makeError("{0} is larger than the 2 GB that a graph's file can have", path);
  if (parseBinary(content, message))
    return llvm::Error::success();
  if (isCutShort(content))
    return makeError("{0} is cut short: it ends in the middle of its data. Copy or download it again", path);
  if (content.ends_with(std::string(kSuspiciousZeros, 0)))
    return makeError("{0} is incomplete: it ends in zeros, as an unfinished download does. Fetch it again",
                     path);
  return makeError("{0} is damaged: it starts like a model but cannot be parsed", path);
}

static llvm::Expected<std::string> findFile(StringRef path) {
  if (!llvm::sys::fs::exists(path) && namesCheckpoint(path))
    return makeError("{0} {1}", path, kCheckpointAdvice);
  if (!llvm::sys::fs::is_directory(path))
    return path.str();
  if (std::optional<std::string> inside = findSavedModelIn(path))
    return *inside;
  return explainFolder(path);
}

llvm::Expected<ModelFile> readModelFile(StringRef path, StringRef tags) {
  ModelFile file;
  if (llvm::Error error = findFile(path).moveInto(file.path))
    return error;
  llvm::Expected<MappedFile> mapped = mapFile(file.path);
  if (!mapped)
    return mapped.takeError();
  StringRef content = (*mapped)->getBuffer();
  std::optional<std::string> text = decodeText(content);
  std::optional<ModelFormat> format = text ? sniffText(*text) : sniffBinary(content);
  if (!format && !text && recognizeOtherFile(content).empty()) {
    // The parser says where a text has a stray control character.
    format = sniffText(content.take_front(kSniffedText));
    text = format ? std::optional(content.str()) : std::nullopt;
  }
  // A web page may show a graph's text.
  if (!format || (text && StringRef(*text).ltrim().starts_with("<")))
    return explainOtherFile(file.path, content);
  file.format = *format;
  file.isText = text.has_value();
  if (!tags.empty() && file.format != ModelFormat::SavedModel)
    return makeError("{0} has only one graph; --tags chooses among those of a SavedModel", file.path);

  schema::SavedModel savedModel;
  google::protobuf::Message *message = &savedModel;
  if (file.format == ModelFormat::GraphDef)
    message = file.meta.mutable_graph_def();
  else if (file.format == ModelFormat::MetaGraph)
    message = &file.meta;
  if (llvm::Error error =
          text ? parseText(*text, file.path, *message) : parseContent(content, file.path, *message))
    return error;
  if (savedModel.meta_graphs_size() > 0)
    if (llvm::Error error = chooseGraph(savedModel, tags, file))
      return error;
  if (file.meta.graph_def().node().empty())
    return makeError("{0} has no nodes", file.path);
  return file;
}

} // namespace sluice
