#include "compiler/frontend/stablehlo/Calls.h"

#include "compiler/frontend/stablehlo/Converter.h"
#include "compiler/frontend/stablehlo/Reader.h"
#include "compiler/support/Errors.h"
#include "dialects/graph/Marks.h"
#include "dialects/graph/Nodes.h"

using namespace mlir;

namespace sluice::stablehlo {

static ArrayRef<Attribute> getListSetting(graph::NodeOp node, StringRef name) {
  auto list = node.getSettings().getAs<ArrayAttr>(name);
  return list ? list.getValue() : ArrayRef<Attribute>();
}

/// A module for several platforms takes the number of one as its first argument. One for another platform
/// than the CPU means the same, unless it has custom calls, which are refused.
static std::optional<int64_t> choosePlatform(graph::NodeOp node) {
  ArrayRef<Attribute> platforms = getListSetting(node, "platforms");
  if (platforms.size() < 2)
    return std::nullopt;
  const Attribute *cpu = llvm::find(platforms, StringAttr::get(node.getContext(), "CPU"));
  return cpu == platforms.end() ? 0 : cpu - platforms.begin();
}

static llvm::Expected<graph::FuncOp> importModule(graph::NodeOp node, SymbolTable &symbols,
                                                  graph::SignatureTable &signatures) {
  if (!getListSetting(node, "dim_args_spec").empty())
    return makeError("its module has the calling convention of JAX before 0.4.8; export it again");
  llvm::Expected<OwningOpRef<ModuleOp>> source =
      readModule(graph::getTextSetting(node, "module"), node.getContext());
  if (!source)
    return source.takeError();
  ModuleConverter converter(**source, symbols, signatures, getListSetting(node, "function_list"));
  graph::FuncOp main = converter.convertMain(choosePlatform(node), node.getInputs().size());
  if (!converter.problem.empty())
    return makeError("its StableHLO module is not valid: {0}", converter.problem);
  return main;
}

void importCalledModules(ModuleOp graphs) {
  SmallVector<graph::NodeOp> nodes;
  graphs.walk([&](graph::NodeOp node) {
    if (node.getOp() == "XlaCallModule")
      nodes.push_back(node);
  });
  if (nodes.empty())
    return;
  SymbolTable symbols(graphs);
  graph::SignatureTable signatures(graphs.getContext());
  // A SavedModel often holds one module several times.
  DenseMap<Attribute, graph::FuncOp> imported;
  for (graph::NodeOp node : nodes) {
    graph::FuncOp &main = imported[node.getSettings()];
    if (llvm::Error error =
            main ? llvm::Error::success() : importModule(node, symbols, signatures).moveInto(main)) {
      graph::addSetting(node, graph::kRefusalSetting,
                        StringAttr::get(node.getContext(), toString(std::move(error))));
      continue;
    }
    NamedAttrList settings(node.getSettings());
    settings.erase("module");
    settings.erase("function_list");
    settings.set("f", FlatSymbolRefAttr::get(main));
    node.setOp("StatefulPartitionedCall");
    node.setSettingsAttr(settings.getDictionary(node.getContext()));
  }
}

} // namespace sluice::stablehlo
