#include "compiler/frontend/keras/Hdf5.h"

#include "compiler/frontend/keras/Hdf5Scan.h"
#include "dialects/common/ElementTypes.h"
#include "dialects/common/Weights.h"
#include "dialects/graph/DataTypes.h"

#include "llvm/ADT/StringExtras.h"

using namespace mlir;

namespace sluice::keras {

std::string Hdf5File::normalize(StringRef path) {
  SmallVector<StringRef> parts;
  llvm::SplitString(path, parts, "/\\");
  return llvm::join(llvm::map_range(parts, [](StringRef part) { return part.ltrim('_'); }), "/");
}

static StringRef toText(flexbuffers::Reference text) {
  return {text.AsString().c_str(), text.AsString().length()};
}

static SmallVector<StringRef> toTexts(const flexbuffers::Vector &texts) {
  return llvm::map_to_vector(llvm::seq(texts.size()), [&](size_t index) { return toText(texts[index]); });
}

llvm::Expected<std::unique_ptr<Hdf5File>> Hdf5File::open(MappedFile content) {
  auto file = std::make_unique<Hdf5File>();
  file->content = std::move(content);
  if (llvm::Error error = scanHdf5(file->content->getBuffer()).moveInto(file->index))
    return error;
  StringRef bytes = file->index->getBuffer();
  flexbuffers::Vector objects = flexbuffers::GetRoot(bytes.bytes_begin(), bytes.size()).AsVector();
  for (size_t place : llvm::seq(objects.size()))
    file->objects.try_emplace(normalize(toText(objects[place].AsMap()["path"])), objects[place].AsMap());
  return file;
}

flexbuffers::Map Hdf5File::find(StringRef path) const {
  auto found = objects.find(normalize(path));
  return found == objects.end() ? flexbuffers::Map::EmptyMap() : found->second;
}

bool Hdf5File::has(StringRef path) const {
  // A name with backslashes implies groups that the file lacks.
  std::string normalized = normalize(path);
  auto member = objects.lower_bound(normalized + "/");
  return objects.contains(normalized) ||
         (member != objects.end() && member->first.starts_with(normalized + "/"));
}

std::vector<std::string> Hdf5File::list(StringRef group) const {
  std::string prefix = normalize(group) + "/";
  std::vector<std::string> names;
  for (auto path = objects.lower_bound(prefix); path != objects.end() && path->first.starts_with(prefix);
       ++path)
    if (StringRef name = StringRef(path->first).drop_front(prefix.size()); !name.contains('/'))
      names.push_back(name.str());
  return names;
}

std::vector<std::string> Hdf5File::readTexts(StringRef path, StringRef name) const {
  flexbuffers::Vector attributes = find(path)["attributes"].AsVector();
  for (size_t place = 0; place < attributes.size(); place += 2)
    if (toText(attributes[place]) == name) {
      SmallVector<StringRef> texts = toTexts(attributes[place + 1].AsVector());
      return {texts.begin(), texts.end()};
    }
  return {};
}

std::string Hdf5File::readText(StringRef path, StringRef attribute) const {
  return llvm::join(readTexts(path, attribute), "");
}

std::optional<size_t> Hdf5File::locate(StringRef path) const {
  flexbuffers::Reference offset = find(path)["offset"];
  return offset.IsNull() ? std::nullopt : std::optional<size_t>(offset.AsUInt64());
}

llvm::Expected<ElementsAttr> Hdf5File::readTensor(StringRef path, MLIRContext *context) const {
  flexbuffers::Map data = find(path);
  if (!data["problem"].IsNull())
    return makeError("the weight '{0}' {1}", path, toText(data["problem"]));
  if (data["dtype"].IsNull())
    return makeError("the weight '{0}' is missing, or is a link to another file", path);
  flexbuffers::Vector sizes = data["shape"].AsVector();
  auto type = RankedTensorType::get(
      llvm::map_to_vector(llvm::seq(sizes.size()), [&](size_t axis) { return sizes[axis].AsInt64(); }),
      graph::getElementType(context, data["dtype"].AsInt64()));
  if (isa<graph::StringType>(type.getElementType())) {
    if (SmallVector<StringRef> texts = toTexts(data["texts"].AsVector());
        std::ssize(texts) == type.getNumElements())
      return DenseStringElementsAttr::get(type, texts);
    return makeError("the weight '{0}' is damaged", path);
  }
  std::optional<size_t> offset = locate(path);
  flexbuffers::Blob copy = data["bytes"].AsBlob();
  StringRef bytes = offset ? content->getBuffer().substr(*offset, countBytes(type))
                           : llvm::toStringRef(ArrayRef(copy.data(), copy.size()));
  if (std::ssize(bytes) != countBytes(type))
    return makeError("the weight '{0}' is damaged", path);
  return makeConstant(type, ArrayRef(bytes.data(), bytes.size()), offset ? content : index, path);
}

} // namespace sluice::keras
