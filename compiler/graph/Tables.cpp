#include "compiler/graph/Tables.h"

#include "compiler/graph/Variables.h"
#include "dialects/graph/Nodes.h"

using namespace mlir;

namespace sluice::graph {

bool isMutableTable(NodeOp node) { return has(node, Trait::DeclaresMutableTable); }

std::string getTableKey(NodeOp table) {
  StringRef key = getTextSetting(table, kTableKeySetting);
  return key.empty() ? (kOwnKeyPrefix + "tables/" + getVariableName(getVariableSymbol(table))).str()
                     : key.str();
}

static bool hasElement(NodeOp table, StringRef setting, ElementsAttr saved) {
  auto type = table.getSettings().getAs<TypeAttr>(setting);
  return saved && type && type.getValue() == saved.getElementType();
}

LogicalResult bindTables(ModuleOp module, const llvm::StringMap<std::string> &keys, CheckpointOp checkpoint) {
  WalkResult result = module.walk([&](NodeOp table) -> WalkResult {
    if (!isMutableTable(table))
      return success();
    std::string bySaver = keys.lookup(getVariableSymbol(table));
    std::string key = bySaver.empty() ? table.getName().str() : bySaver;
    // A checkpoint of Sluice's may hold a table that no saver knows.
    if (bySaver.empty() && !checkpoint.getTensors().contains(key + "-keys"))
      key = getTableKey(table);
    NamedAttrList settings(table.getSettings());
    settings.set(kTableKeySetting, StringAttr::get(module.getContext(), key));
    if (auto savedKeys = checkpoint.getTensors().getAs<ElementsAttr>(key + "-keys")) {
      auto savedValues = checkpoint.getTensors().getAs<ElementsAttr>(key + "-values");
      if (!hasElement(table, "key_dtype", savedKeys) || !hasElement(table, "value_dtype", savedValues))
        return LogicalResult(emitNodeError(table) << "the checkpoint's '" << key
                                                  << "' has other types; it belongs to another graph");
      settings.set(kSavedKeysSetting, savedKeys);
      settings.set(kSavedValuesSetting, savedValues);
    }
    table.setSettingsAttr(settings.getDictionary(module.getContext()));
    return success();
  });
  return failure(result.wasInterrupted());
}

} // namespace sluice::graph
