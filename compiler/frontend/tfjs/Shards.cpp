#include "compiler/frontend/tfjs/Shards.h"

#include "compiler/frontend/tensorflow/OtherFiles.h"
#include "dialects/common/ElementTypes.h"
#include "dialects/common/Weights.h"
#include "dialects/graph/GraphOps.h"

#include "llvm/ADT/StringSwitch.h"
#include "llvm/Support/Endian.h"
#include "llvm/Support/Path.h"

using namespace mlir;

namespace sluice::tfjs {

using keras::Config;

namespace {
/// The shards of a group are one stream of bytes. A weight is null if that ends too early.
struct ShardReader {
  ElementsAttr read(Config entry);
  ElementsAttr readTexts(RankedTensorType type);
  ElementsAttr readQuantized(RankedTensorType type, Config quantization, StringRef name);
  std::optional<StringRef> take(int64_t count);

  std::shared_ptr<std::string> bytes;
  StringRef rest;
  Builder builder;
};
} // namespace

std::optional<StringRef> ShardReader::take(int64_t count) {
  if (count > std::ssize(rest))
    return std::nullopt;
  return std::exchange(rest, rest.drop_front(count)).take_front(count);
}

/// Each has its length before it.
ElementsAttr ShardReader::readTexts(RankedTensorType type) {
  SmallVector<StringRef> texts;
  while (std::ssize(texts) < type.getNumElements()) {
    std::optional<StringRef> length = take(sizeof(uint32_t));
    std::optional<StringRef> text = length ? take(llvm::support::endian::read32le(length->data())) : length;
    if (!text)
      return nullptr;
    texts.push_back(*text);
  }
  return DenseStringElementsAttr::get(type, texts);
}

ElementsAttr ShardReader::readQuantized(RankedTensorType type, Config quantization, StringRef name) {
  StringRef kind = quantization["dtype"].text();
  int64_t width = kind == "uint8" ? 1 : 2;
  std::optional<StringRef> stored = take(type.getNumElements() * width);
  if (!stored || !llvm::is_contained({"uint8", "uint16", "float16"}, kind) ||
      countBytes(type) != 4 * type.getNumElements())
    return nullptr;
  double scale = quantization["scale"].number();
  double least = quantization["min"].number();
  auto words = std::make_shared<std::vector<uint32_t>>();
  for (const char *next = stored->begin(); next != stored->end(); next += width) {
    uint16_t code = width == 1 ? static_cast<uint8_t>(*next) : llvm::support::endian::read16le(next);
    double value = kind == "float16" ? APFloat(APFloat::IEEEhalf(), APInt(16, code)).convertToDouble()
                                     : code * scale + least;
    words->push_back(type.getElementType().isF32() ? std::bit_cast<uint32_t>(static_cast<float>(value))
                                                   : std::lround(value));
  }
  return makeConstant(type, ArrayRef(reinterpret_cast<const char *>(words->data()), countBytes(type)), words,
                      name);
}

ElementsAttr ShardReader::read(Config entry) {
  Type element = llvm::StringSwitch<Type>(entry["dtype"].text())
                     .Case("float32", builder.getF32Type())
                     .Case("int32", builder.getI32Type())
                     .Case("bool", builder.getI1Type())
                     .Case("complex64", ComplexType::get(builder.getF32Type()))
                     .Case("string", builder.getType<graph::StringType>())
                     .Default(nullptr);
  SmallVector<int64_t> shape = entry["shape"].integers();
  double bound = 1;
  for (int64_t size : shape)
    bound *= size < 0 ? INFINITY : static_cast<double>(std::max<int64_t>(size, 1));
  if (!element || bound > UINT32_MAX)
    return nullptr;
  auto type = RankedTensorType::get(shape, element);
  if (isa<graph::StringType>(element))
    return readTexts(type);
  if (entry["quantization"])
    return readQuantized(type, entry["quantization"], entry["name"].text());
  std::optional<StringRef> stored = take(countBytes(type));
  return stored ? makeConstant(type, ArrayRef(stored->data(), stored->size()), bytes, entry["name"].text())
                : nullptr;
}

llvm::Expected<std::vector<keras::NamedWeight>>
readShards(Config manifest, StringRef modelFile, std::vector<std::string> &filesRead, MLIRContext *context) {
  context->loadDialect<graph::GraphDialect>();
  std::vector<keras::NamedWeight> weights;
  llvm::StringSet<> seen;
  for (Config group : manifest.items()) {
    auto bytes = std::make_shared<std::string>();
    for (Config name : group["paths"].items()) {
      std::string path = joinPath(llvm::sys::path::parent_path(modelFile), name.text());
      llvm::Expected<MappedFile> shard = mapBeside(path, modelFile);
      if (!shard)
        return shard.takeError();
      if (!seen.insert(path).second)
        return makeError("it names the shard {0} twice", path);
      if (llvm::Error error = refuseStandIn(path))
        return error;
      bytes->append((*shard)->getBuffer());
      filesRead.push_back(path);
    }
    ShardReader reader{bytes, *bytes, Builder(context)};
    for (Config entry : group["weights"].items())
      if (!weights.emplace_back(entry["name"].text().str(), reader.read(entry)).value)
        return makeError("the weight '{0}' has an unknown type, or its shard has been cut short",
                         entry["name"].text());
    if (!reader.rest.empty())
      return makeError("its shards hold more than its manifest lists, so they are of another model");
  }
  return weights;
}

} // namespace sluice::tfjs
