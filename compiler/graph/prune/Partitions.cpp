#include "compiler/graph/prune/Partitions.h"

#include "dialects/graph/Nodes.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/Regex.h"

#include <map>

using namespace mlir;

namespace sluice::graph {

/// By their numbers.
using Parts = std::map<unsigned, NodeOp>;

/// Empty unless the parts, laid end to end along `axis`, are exactly the whole.
static std::vector<Partition> layOut(StringRef key, const Parts &parts, ArrayRef<int64_t> whole,
                                     size_t axis) {
  std::vector<Partition> partitions;
  int64_t start = 0;
  for (auto [number, variable] : parts) {
    TensorType type = getShapeSetting(variable, "shape");
    if (number != partitions.size() || !type || !type.hasStaticShape() ||
        type.getShape().size() != whole.size())
      return {};
    SmallVector<int64_t> sizes(type.getShape());
    int64_t length = std::exchange(sizes[axis], whole[axis]);
    if (ArrayRef(sizes) != whole || length > whole[axis] - start)
      return {};
    SmallVector<std::string> extents(whole.size(), "-");
    extents[axis] = llvm::formatv("{0},{1}", start, length);
    partitions.push_back({variable, key.str(),
                          llvm::formatv("{0:$[ ]} {1}", llvm::make_range(whole.begin(), whole.end()),
                                        llvm::join(extents, ":"))});
    start += length;
  }
  return start == whole[axis] ? partitions : std::vector<Partition>();
}

std::vector<Partition> findPartitions(ArrayRef<NodeOp> variables, DictionaryAttr tensors) {
  llvm::Regex pattern("^(.*)/part_([0-9]+)(/.*)?$");
  std::map<std::string, Parts> byKey;
  for (NodeOp variable : variables) {
    SmallVector<StringRef> pieces;
    if (unsigned number = 0;
        pattern.match(variable.getName(), &pieces) && !pieces[2].getAsInteger(10, number))
      byKey[(pieces[1] + pieces[3]).str()].try_emplace(number, variable);
  }
  std::vector<Partition> partitions;
  for (const auto &[key, parts] : byKey) {
    auto value = tensors.getAs<ElementsAttr>(key);
    ArrayRef<int64_t> whole = value ? value.getShapedType().getShape() : ArrayRef<int64_t>();
    std::vector<Partition> found;
    for (size_t axis = 0; axis < whole.size() && found.empty(); ++axis)
      found = layOut(key, parts, whole, axis);
    llvm::append_range(partitions, found);
  }
  return partitions;
}

} // namespace sluice::graph
