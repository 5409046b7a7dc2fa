// The ways in which the format stores a constant: plain, as strings, as halves of bytes, or sparsely.
#include "compiler/frontend/tflite/Model.h"
#include "dialects/common/ElementTypes.h"
#include "dialects/common/Weights.h"
#include "dialects/graph/DataTypes.h"

#include "llvm/Support/CheckedArithmetic.h"
#include "llvm/Support/Endian.h"

using namespace mlir;

namespace sluice::tflite {

/// A few bytes of a sparse tensor can stand for any number of zeros.
static constexpr int64_t kMostDensifiedBytes = int64_t{1} << 31;

/// A count, the offset of each string and of the end, and then the strings.
static ElementsAttr readStrings(RankedTensorType type, StringRef bytes) {
  auto readWord = [&](int64_t index) { return llvm::support::endian::read32le(bytes.data() + 4 * index); };
  int64_t count = type.getNumElements();
  if (std::ssize(bytes) / 4 - 2 < count || std::cmp_not_equal(readWord(0), count))
    return nullptr;
  SmallVector<StringRef> strings;
  for (int64_t index = 1; index <= count; ++index) {
    if (readWord(index) > readWord(index + 1) || readWord(index + 1) > bytes.size())
      return nullptr;
    strings.push_back(bytes.slice(readWord(index), readWord(index + 1)));
  }
  return DenseStringElementsAttr::get(type, strings);
}

static std::string widenInt4(StringRef bytes, size_t count) {
  std::string wide;
  for (uint8_t pair : bytes.bytes())
    for (int half : {pair & 0xf, pair >> 4})
      wide.push_back(static_cast<char>(llvm::SignExtend32<4>(half)));
  wide.resize(std::min(wide.size(), count));
  return wide;
}

namespace {
/// One axis of the tensor, or of its blocks, in the order of storage. A compressed one lists the `indices`
/// that are present, and `segments` says which of them belong to each item of the level above.
struct SparseLevel {
  int64_t size = 0;
  int64_t stride = 0;
  bool isCompressed = false;
  SmallVector<int64_t> segments;
  SmallVector<int64_t> indices;
};

struct Densifier {
  bool fill(ArrayRef<SparseLevel> levels, int64_t item, int64_t place);

  StringRef values;
  int64_t width = 0;
  std::string dense;
};
} // namespace

bool Densifier::fill(ArrayRef<SparseLevel> levels, int64_t item, int64_t place) {
  if (levels.empty()) {
    StringRef value = values.substr(item * width, width);
    llvm::copy(value, dense.begin() + place * width);
    return std::ssize(value) == width;
  }
  const SparseLevel &level = levels.front();
  if (level.isCompressed && item + 1 >= std::ssize(level.segments))
    return false;
  int64_t first = level.isCompressed ? level.segments[item] : item * level.size;
  int64_t end = level.isCompressed ? level.segments[item + 1] : first + level.size;
  if (first < 0 || end < first || end - first > level.size ||
      (level.isCompressed && end > std::ssize(level.indices)))
    return false;
  for (int64_t child = first; child < end; ++child) {
    int64_t index = level.isCompressed ? level.indices[child] : child - first;
    if (index < 0 || index >= level.size || !fill(levels.drop_front(), child, place + index * level.stride))
      return false;
  }
  return true;
}

/// The field before it says how wide its numbers are.
static SmallVector<int64_t> readSparseIndices(const FlatTable &level, int field) {
  enum Width : uint8_t { Int32 = 1, Uint16 = 2 };
  FlatTable list = level.getTable(field);
  auto width = level.getNumber<uint8_t>(field - 1);
  if (width == Int32)
    return llvm::to_vector_of<int64_t>(list.getVector<int32_t>(0));
  return width == Uint16 ? llvm::to_vector_of<int64_t>(list.getVector<uint16_t>(0))
                         : llvm::to_vector_of<int64_t>(list.getVector<uint8_t>(0));
}

static std::optional<SmallVector<SparseLevel>> readLevels(const FlatTable &sparsity,
                                                          ArrayRef<int64_t> shape) {
  enum SparsityField : uint8_t { TraversalOrder, BlockMap, Dimensions };
  enum DimensionField : uint8_t { Format = 0, DenseSize = 1, Segments = 3, Indices = 5 };
  ArrayRef<int32_t> order = sparsity.getVector<int32_t>(TraversalOrder);
  ArrayRef<int32_t> blockedAxes = sparsity.getVector<int32_t>(BlockMap);
  std::vector<FlatTable> stored = sparsity.getTables(Dimensions);
  size_t count = shape.size() + blockedAxes.size();
  auto places = llvm::seq<int32_t>(0, static_cast<int32_t>(count));
  if (count > 2 * shape.size() || stored.size() != count ||
      !std::ranges::is_permutation(order, llvm::to_vector(places)))
    return std::nullopt;

  SmallVector<SparseLevel> axes;
  for (auto [axis, size] : llvm::enumerate(shape))
    axes.push_back({.size = size, .stride = ShapedType::getNumElements(shape.drop_front(axis + 1))});
  for (int32_t axis : blockedAxes) {
    int64_t block = stored[llvm::find(order, std::ssize(axes)) - order.begin()].getNumber<int32_t>(DenseSize);
    if (axis < 0 || axis >= std::ssize(shape) || block <= 0 || axes[axis].size % block != 0)
      return std::nullopt;
    axes.push_back({.size = block, .stride = axes[axis].stride});
    axes[axis].size /= block;
    axes[axis].stride *= block;
  }
  SmallVector<SparseLevel> levels;
  for (auto [axis, table] : llvm::zip(order, stored))
    levels.push_back({axes[axis].size, axes[axis].stride, table.getNumber<int8_t>(Format) != 0,
                      readSparseIndices(table, Segments), readSparseIndices(table, Indices)});
  return levels;
}

static ElementsAttr readNumbers(const TensorInfo &tensor, RankedTensorType type, const MappedFile &file) {
  StringRef bytes = tensor.bytes;
  std::shared_ptr<const void> owner = file;
  auto replaceBytes = [&](std::string replacement) {
    auto owned = std::make_shared<std::string>(std::move(replacement));
    bytes = *owned;
    owner = owned;
  };
  if (tensor.isInt4)
    replaceBytes(widenInt4(bytes, type.getNumElements()));
  if (tensor.sparsity && type.getNumElements() > 0) {
    std::optional<SmallVector<SparseLevel>> levels = readLevels(tensor.sparsity, type.getShape());
    if (!levels || countBytes(type) > kMostDensifiedBytes)
      return nullptr;
    Densifier densifier{bytes, getElementBytes(type.getElementType()), std::string(countBytes(type), '\0')};
    if (!densifier.fill(*levels, 0, 0))
      return nullptr;
    replaceBytes(std::move(densifier.dense));
  }
  if (std::ssize(bytes) < countBytes(type))
    return nullptr;
  return makeConstant(type, ArrayRef(bytes.data(), countBytes(type)), owner, "weights");
}

llvm::Expected<ElementsAttr> readConstant(const TensorInfo &tensor, const MappedFile &file) {
  static constexpr int64_t kWidestElement = 16;
  std::optional<int64_t> mostBytes = kWidestElement;
  for (int64_t size : tensor.shape)
    mostBytes =
        mostBytes && size >= 0 ? llvm::checkedMul(*mostBytes, std::max<int64_t>(size, 1)) : std::nullopt;
  ElementsAttr value;
  if (mostBytes && !isa<graph::ResourceType, graph::VariantType>(tensor.element)) {
    auto type = RankedTensorType::get(llvm::to_vector_of<int64_t>(tensor.shape), tensor.element);
    value = isa<graph::StringType>(tensor.element) ? readStrings(type, tensor.bytes)
                                                   : readNumbers(tensor, type, file);
  }
  if (!value)
    return makeError("the data of the tensor '{0}' does not fit its type and shape", tensor.name);
  return value;
}

} // namespace sluice::tflite
