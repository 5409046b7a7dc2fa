#include "compiler/lower/OpList.h"

#include "compiler/lower/OpRecord.h"

#include "llvm/ADT/StringMap.h"

using namespace mlir;

namespace sluice::lower {

/// TensorFlow marks the later versions of an op with V2, V3 and so on.
static StringRef dropVersion(StringRef op) {
  StringRef stem = op.rtrim("0123456789");
  return stem != op && stem.consume_back("V") ? stem : op;
}

std::vector<ListedOp> listOps() {
  std::vector<ListedOp> ops;
  for (const Family &family : getFamilies())
    for (const auto &[name, lowering, traits, note] : family.getRecords())
      if (!traits.has(Trait::Internal) && !traits.has(Trait::Unsupported))
        ops.push_back({name, family.title, note, traits.has(Trait::NoOp) ? OpKind::NoOp : OpKind::Distinct,
                       traits.original, traits.has(Trait::Heavy)});
  std::ranges::sort(ops, std::less(), [](const ListedOp &op) { return std::pair(op.family, op.name); });

  llvm::StringMap<StringRef> oldest;
  for (const ListedOp &op : ops)
    if (StringRef &name = oldest[dropVersion(op.name)]; name.empty() || op.name < name)
      name = op.name;
  for (ListedOp &op : ops) {
    if (StringRef first = oldest[dropVersion(op.name)];
        op.kind != OpKind::NoOp && op.original.empty() && first != op.name)
      op.original = first;
    if (!op.original.empty())
      op.kind = OpKind::Alias;
  }
  return ops;
}

} // namespace sluice::lower
