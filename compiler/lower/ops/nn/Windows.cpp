#include "compiler/lower/ops/nn/Windows.h"

#include "dialects/prim/Functions.h"

using namespace mlir;

namespace sluice::lower {

int64_t getChannelAxis(const Node &node, int64_t rank) {
  return node.has("data_format") && node.text("data_format").starts_with("NC") ? 1 : rank - 1;
}

WindowOptions readWindowOptions(const Node &node) {
  WindowOptions options{.hasChannelsFirst = getChannelAxis(node, 4) == 1};
  if (node.has("strides"))
    options.strides = node.integers("strides");
  if (node.has("dilations"))
    options.dilations = node.integers("dilations");
  if (node.has("explicit_paddings"))
    for (auto [index, padding] : llvm::enumerate(node.integers("explicit_paddings")))
      (index % 2 == 0 ? options.paddingsBefore : options.paddingsAfter).push_back(padding);
  StringRef padding = node.text("padding");
  if (padding == "SAME")
    options.padding = WindowOptions::Padding::Same;
  else if (padding == "EXPLICIT")
    options.padding = WindowOptions::Padding::Explicit;
  else if (padding != "VALID")
    (void)node.fail("the padding '{0}' is unknown", padding);
  return options;
}

Tensor getLowest(Node &node) {
  auto real = dyn_cast<FloatType>(node.outputType());
  TypedAttr lowest =
      real ? FloatAttr::get(real, APFloat::getLargest(real.getFloatSemantics(), /*Negative=*/true))
           : prim::getIdentity(Function::Max, node.outputType());
  return node.emit.scalar(lowest).to(node.input(0).element());
}

} // namespace sluice::lower
