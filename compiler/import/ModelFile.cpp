#include "compiler/import/ModelFile.h"

#include "compiler/import/Files.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/DataExtractor.h"
#include "llvm/Support/FileSystem.h"

using namespace llvm;

namespace sluice {

namespace {
enum WireType : uint8_t { Varint = 0, Fixed64 = 1, Delimited = 2, Fixed32 = 5 };

struct FoundField {
  StringRef content;
  /// Some field up to this one runs past the end of the message.
  bool isCutShort = false;
};
} // namespace

/// Finds the first length-delimited field with this number in a binary message, even one that is cut short.
static FoundField findField(StringRef message, uint64_t number) {
  DataExtractor data(message, /*IsLittleEndian=*/true, /*AddressSize=*/8);
  DataExtractor::Cursor cursor(0);
  FoundField found;
  while (cursor && !data.eof(cursor)) {
    uint64_t tag = data.getULEB128(cursor);
    uint64_t type = tag & 7;
    if (type == Varint) {
      data.getULEB128(cursor);
    } else if (type == Fixed64 || type == Fixed32) {
      data.skip(cursor, type == Fixed64 ? 8 : 4);
    } else if (type == Delimited) {
      uint64_t length = data.getULEB128(cursor);
      if (cursor && tag >> 3 == number) {
        found.content = message.substr(cursor.tell(), length);
        break;
      }
      data.skip(cursor, length);
    } else {
      break;
    }
  }
  found.isCutShort = errorToBool(cursor.takeError());
  return found;
}

/// A GraphDef's field 1 is a node, whose field 2 is the name of an op.
static bool looksLikeGraph(StringRef message) {
  StringRef op = findField(findField(message, 1).content, 2).content;
  return !op.empty() && all_of(op, [](char letter) { return isPrint(letter); });
}

/// Each format holds the simpler one as its field 2.
static std::optional<ModelFormat> sniffBinary(StringRef message) {
  for (ModelFormat format : {ModelFormat::GraphDef, ModelFormat::MetaGraph, ModelFormat::SavedModel}) {
    if (looksLikeGraph(message))
      return format;
    message = findField(message, 2).content;
  }
  return std::nullopt;
}

/// Goes by the first word, outside comments, that is a field of one of the formats.
static std::optional<ModelFormat> sniffText(StringRef text) {
  auto isWordLetter = [](char letter) { return isAlnum(letter) || letter == '_'; };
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

static StringRef explainOtherFormat(StringRef content) {
  if (content.trim().empty())
    return "is empty";
  if (content.starts_with("version https://git-lfs"))
    return "is a Git LFS pointer, not the model; fetch the model with `git lfs pull`";
  if (content.starts_with("\x89HDF"))
    return "is a Keras model in HDF5; load it in Keras and write a SavedModel with `model.export(folder)`";
  if (content.starts_with("PK\3\4") && content.contains("model.weights.h5"))
    return "is a Keras archive; load it in Keras and write a SavedModel with `model.export(folder)`";
  if (content.starts_with("PK\3\4") || content.starts_with("\x1f\x8b"))
    return "is an archive; unpack it and name the model inside";
  if (content.substr(4).starts_with("TFL3"))
    return "is a TensorFlow Lite model; name the SavedModel or GraphDef that it was converted from";
  if (content.ends_with("\x57\xfb\x80\x8b\x24\x75\x47\xdb"))
    return "is a checkpoint, which has no graph; name the .meta or .pb file, and give this one as "
           "--checkpoint";
  return "is not a GraphDef, a MetaGraph or a SavedModel, or it has no nodes";
}

static Expected<std::string> findSavedModelFile(StringRef folder) {
  for (StringRef name : {"saved_model.pb", "saved_model.pbtxt"})
    if (std::string path = joinPath(folder, name); sys::fs::exists(path))
      return path;
  return makeError("{0} is a folder without a saved_model.pb; name a SavedModel's folder or a graph's file",
                   folder);
}

/// Prefers the graph whose only tag is `serve`: further tags stand for accelerators.
static schema::MetaGraph &chooseServingGraph(schema::SavedModel &model) {
  auto rank = [](const schema::MetaGraph &meta) {
    const auto &tags = meta.meta_info_def().tags();
    return is_contained(tags, "serve") ? tags.size() : INT_MAX;
  };
  return *std::ranges::min_element(*model.mutable_meta_graphs(), std::less(), rank);
}

static Error parseContent(StringRef content, StringRef path, google::protobuf::Message &message) {
  if (content.size() > INT_MAX)
    return makeError("{0} is larger than the 2 GB that a graph's file can have", path);
  if (parseBinary(content, message))
    return Error::success();
  if (findField(content, /*number=*/0).isCutShort)
    return makeError("{0} is cut short: it ends in the middle of its data. Copy or download it again", path);
  return makeError("{0} is damaged: it starts like a model but cannot be parsed", path);
}

Expected<ModelFile> readModelFile(StringRef path) {
  ModelFile file{.path = path.str()};
  if (sys::fs::is_directory(path))
    if (Error error = findSavedModelFile(path).moveInto(file.path))
      return error;
  Expected<MappedFile> mapped = mapFile(file.path);
  if (!mapped)
    return mapped.takeError();
  StringRef content = (*mapped)->getBuffer();
  std::optional<std::string> text = decodeText(content);
  std::optional<ModelFormat> format = text ? sniffText(*text) : sniffBinary(content);
  if (!format)
    return makeError("{0} {1}", file.path, explainOtherFormat(content));
  file.format = *format;

  schema::SavedModel savedModel;
  google::protobuf::Message *message = &savedModel;
  if (file.format == ModelFormat::GraphDef)
    message = file.meta.mutable_graph_def();
  else if (file.format == ModelFormat::MetaGraph)
    message = &file.meta;
  if (Error error = text ? parseText(*text, file.path, *message) : parseContent(content, file.path, *message))
    return error;
  if (savedModel.meta_graphs_size() > 0)
    file.meta = std::move(chooseServingGraph(savedModel));
  if (file.meta.graph_def().node().empty())
    return makeError("{0} has no nodes", file.path);
  return file;
}

} // namespace sluice
